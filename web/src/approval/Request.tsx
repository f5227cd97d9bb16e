import { useQuery } from "@tanstack/react-query";
import { Check, Scale } from "lucide-react";
import { useState, type ReactNode } from "react";
import { changesOf, useScope } from "../api/queries";
import type { Action, Args, ChangeSet } from "../api/types";
import type { Decision } from "../api/actions";
import { decisionLabels, ToolIcon } from "../chat/ToolCall";
import { countEffects, withoutImpliedFolders } from "../lib/changes";
import { Await, Badge } from "../ui/common";
import { Block, Line, Text } from "../ui/Text";
import { ChangeBrowser } from "../workspace/ChangeBrowser";
import { Diff } from "../workspace/Diff";
import { Git } from "../workspace/Git";
import { EditForm } from "./EditForm";
import { Outcome, OutcomeBadges } from "./Outcome";

interface Props {
  action: Action;
  /** The request's position among several, as in "2 of 3". */
  position: string;
  decision: Decision | undefined;
  decide: (decision: Decision | undefined) => void;
}

/** One call that needs approval: what it would do, which rule requires approval, and the choices. */
export function Request({ action, position, decision, decide }: Props): ReactNode {
  const [editing, setEditing] = useState(false);
  const { tool, verdict } = action;
  return (
    <article className="request">
      <h3>
        <ToolIcon tool={tool} />
        <Line>{tool}</Line>
        <code>
          <Line>{verdict.path ?? ""}</Line>
        </code>
        <OutcomeBadges action={action} />
        {position && <span className="aside">{position}</span>}
      </h3>
      <p className="rule-line">
        <Scale />
        <span>
          Asked by <Line>{verdict.rule}</Line>
          {action.held && ". It has run, and its writes are held until you decide."}
        </span>
      </p>
      {decision ? (
        <div className="choices">
          <Badge tone={decisionLabels[decision.type][0]}>{decisionLabels[decision.type][1]}</Badge>
          <span className="aside clip">{decision.message ?? "Not sent yet"}</span>
          <button onClick={() => decide(undefined)}>Change</button>
        </div>
      ) : editing ? (
        <EditForm action={action} decide={decide} cancel={() => setEditing(false)} />
      ) : (
        <>
          <RequestDetails action={action} />
          <Choices action={action} decide={decide} edit={() => setEditing(true)} />
        </>
      )}
    </article>
  );
}

/** The arguments of these tools are not shown, since the diff has the same information. */
const fileWriters = ["write_file", "edit_file", "delete"];

function RequestDetails({ action }: { action: Action }): ReactNode {
  const { tool, args, description, verdict, changes, held } = action;
  const { command, ...others } = JSON.parse(args) as Args;
  const isCommand = tool === "execute" && typeof command === "string" && Object.keys(others).length === 0;
  return (
    <div className="request-details">
      {!description.includes(verdict.rule) && (
        <p>
          <Text>{description}</Text>
        </p>
      )}
      {isCommand && <Block className="terminal">{`$ ${command}`}</Block>}
      {!isCommand && (!changes || held || !fileWriters.includes(tool)) && <Block>{args}</Block>}
      <Outcome action={action} />
      {changes && <Git changes={changes.git} set={changes.id} />}
      {changes && <Pending set={changes} asked={verdict.path} />}
    </div>
  );
}

/** Shows a change set, starting with the path that needs approval. */
function Pending({ set, asked }: { set: ChangeSet; asked: string | undefined }): ReactNode {
  const query = useQuery(changesOf(useScope(), set.id));
  return (
    <Await query={query}>
      {(all) => {
        const changes = withoutImpliedFolders(all);
        const [only] = changes;
        if (!only) return null;
        if (changes.length === 1 && !set.git && only.path === asked && only.effect !== "deleted")
          return <Diff set={set.id} path={only.path} />;
        return (
          <>
            <p className="aside">{(set.git ? "In the working files: " : "") + countEffects(changes)}</p>
            <ChangeBrowser changes={changes} set={set.id} first={asked} />
          </>
        );
      }}
    </Await>
  );
}

function Choices({ action, decide, edit }: Pick<Props, "action" | "decide"> & { edit: () => void }): ReactNode {
  const [text, setText] = useState("");
  const [remember, setRemember] = useState(false);
  const may = new Set(action.allowed);
  const message = text.trim() || undefined;
  const purpose = may.has("respond") ? "Reason or response" : "Reason";
  return (
    <>
      {action.grant && (
        <label className="check">
          <input type="checkbox" checked={remember} onChange={(event) => setRemember(event.target.checked)} />
          <span>
            For the rest of this thread, allow <Line>{action.grant}</Line>
          </span>
        </label>
      )}
      <div className="choices">
        {(may.has("reject") || may.has("respond")) && (
          <input aria-label={purpose} placeholder={purpose} value={text} onChange={(e) => setText(e.target.value)} />
        )}
        {may.has("respond") && (
          <button
            disabled={!message}
            title="Send the model your response instead of the tool's result"
            onClick={() => decide({ type: "respond", message })}
          >
            Respond
          </button>
        )}
        {may.has("edit") && <button onClick={edit}>Edit first</button>}
        {may.has("reject") && (
          <button className="danger" onClick={() => decide({ type: "reject", message })}>
            Reject
          </button>
        )}
        {may.has("approve") && (
          <button className="primary" onClick={() => decide({ type: "approve", remember })}>
            <Check /> Approve
          </button>
        )}
      </div>
    </>
  );
}

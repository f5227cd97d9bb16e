import { useQuery } from "@tanstack/react-query";
import { Check, Scale } from "lucide-react";
import { useState, type ReactNode } from "react";
import { changesOf, useScope } from "../api/queries";
import type { Action, Args, ChangeSet, Decision } from "../api/types";
import { decisionWords, ToolIcon } from "../chat/ToolCall";
import { countEffects, withoutImpliedFolders } from "../lib/changes";
import { Await, Badge } from "../ui/parts";
import { Block, Line, Text } from "../ui/Text";
import { ChangeBrowser } from "../workspace/ChangeBrowser";
import { Diff } from "../workspace/Diff";
import { EditForm } from "./EditForm";

interface Props {
  action: Action;
  /** Its place among several, as in "2 of 3". */
  place: string;
  decision: Decision | undefined;
  decide: (decision: Decision | undefined) => void;
}

/** One call that waits: what it would do, which rule asks, and the choices. */
export function Request({ action, place, decision, decide }: Props): ReactNode {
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
        {place && <span className="aside">{place}</span>}
      </h3>
      <p className="because">
        <Scale />
        <span>
          Asked by <Line>{verdict.rule}</Line>
          {action.held && ". It has run, and its writes are held until you decide."}
        </span>
      </p>
      {decision ? (
        <div className="choices">
          <Badge tone={decisionWords[decision.type][0]}>{decisionWords[decision.type][1]}</Badge>
          <span className="aside clip">{decision.message ?? "Not sent yet"}</span>
          <button onClick={() => decide(undefined)}>Change</button>
        </div>
      ) : editing ? (
        <EditForm action={action} decide={decide} cancel={() => setEditing(false)} />
      ) : (
        <>
          <Evidence action={action} />
          <Choices action={action} decide={decide} edit={() => setEditing(true)} />
        </>
      )}
    </article>
  );
}

/** The tools whose diff says all that their arguments do. */
const fileWriters = ["write_file", "edit_file", "delete"];

function Evidence({ action: { tool, args, description, verdict, changes, held } }: { action: Action }): ReactNode {
  const { command, ...others } = JSON.parse(args) as Args;
  const isCommand = tool === "execute" && typeof command === "string" && Object.keys(others).length === 0;
  return (
    <div className="evidence">
      {!description.includes(verdict.rule) && (
        <p>
          <Text>{description}</Text>
        </p>
      )}
      {isCommand && <Block className="terminal">{`$ ${command}`}</Block>}
      {!isCommand && (!changes || held || !fileWriters.includes(tool)) && <Block>{args}</Block>}
      {changes && <Pending set={changes} asked={verdict.path} />}
    </div>
  );
}

/** Shows a set, beginning with the path that the rule asks about. */
function Pending({ set, asked }: { set: ChangeSet; asked: string | undefined }): ReactNode {
  const query = useQuery(changesOf(useScope(), set.id));
  return (
    <Await query={query}>
      {(all) => {
        const changes = withoutImpliedFolders(all);
        const [only] = changes;
        if (changes.length === 1 && only && only.path === asked && only.effect !== "deleted")
          return <Diff set={set.id} path={only.path} />;
        return (
          <>
            <p className="aside">{countEffects(changes)}</p>
            <ChangeBrowser changes={changes} set={set.id} first={asked} />
          </>
        );
      }}
    </Await>
  );
}

function Choices({ action, decide, edit }: Pick<Props, "action" | "decide"> & { edit: () => void }): ReactNode {
  const [words, setWords] = useState("");
  const [remember, setRemember] = useState(false);
  const may = new Set(action.allowed);
  const message = words.trim() || undefined;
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
          <input aria-label={purpose} placeholder={purpose} value={words} onChange={(e) => setWords(e.target.value)} />
        )}
        {may.has("respond") && (
          <button
            disabled={!message}
            title="Give the model your words in place of the tool's result"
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

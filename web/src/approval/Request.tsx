import { useQuery } from "@tanstack/react-query";
import { Scale } from "lucide-react";
import type { ReactNode } from "react";
import { changesOf, useScope } from "../api/queries";
import type { Action, Args, ChangeSet } from "../api/types";
import { Arguments, decisionLabels, ToolIcon } from "../chat/ToolCall";
import { withoutImpliedFolders } from "../lib/changes";
import { plural } from "../lib/format";
import { MarksContext } from "../lib/marks";
import { Await, Badge } from "../ui/common";
import { Block, Line, Text } from "../ui/Text";
import { ChangeBrowser } from "../workspace/ChangeBrowser";
import { Diff } from "../workspace/Diff";
import { Git } from "../workspace/Git";
import { Answers } from "./Answers";
import { Choices, type RequestProps } from "./Choices";
import { EditForm } from "./EditForm";
import { Outcome, OutcomeBadges } from "./Outcome";
import { decisionOf, isEdited, parseArgs } from "./review";

/**
 * One call that needs approval: what it would do, which rule requires approval, and the choices.
 * `position` is its place among several, as in "2 of 3".
 */
export function Request({ position, ...props }: RequestProps & { position: string }): ReactNode {
  const { action, notes, note } = props;
  const { comments = [], viewed = [], args } = notes;
  const decision = decisionOf(action, notes);
  const editedPath = isEdited(action, notes) && parseArgs(args ?? "")?.file_path;
  return (
    <article
      className="request"
      aria-label={`${action.tool} ${position}`}
      tabIndex={-1}
      data-decided={Boolean(decision)}
    >
      {action.question ? (
        <p className="question">
          <Text>{action.question}</Text>
        </p>
      ) : (
        <Heading
          action={action}
          position={position}
          path={typeof editedPath === "string" ? editedPath : action.verdict.path}
        />
      )}
      {decision ? (
        <div className="choices">
          <Badge tone={decisionLabels[decision.type][0]}>{decisionLabels[decision.type][1]}</Badge>
          {decision.remember && <Badge tone="good">For the rest of the thread</Badge>}
          <span className="aside clip">{decision.message ?? "Not sent yet"}</span>
          <button onClick={() => note({ choice: undefined })}>Change</button>
        </div>
      ) : action.question ? (
        <Answers {...props} />
      ) : (
        <>
          {args === undefined ? (
            <MarksContext value={{ comments, viewed, mayComment: action.allowed.includes("reject"), mark: note }}>
              <RequestDetails action={action} />
            </MarksContext>
          ) : (
            <EditForm action={action} json={args} change={(args) => note({ args })} />
          )}
          <Choices {...props} />
        </>
      )}
    </article>
  );
}

const isHook = ({ tool, call_id: id, held }: Action): boolean => tool === "hook" && held && id.startsWith("hook_");

function Heading({ action, position, path = "" }: { action: Action; position: string; path?: string }): ReactNode {
  const on = parseArgs(action.args)?.on;
  return (
    <>
      <h3>
        <ToolIcon tool={action.tool} />
        <Line>{isHook(action) && typeof on === "string" ? `${on} hook` : action.tool}</Line>
        <code>
          <Line>{path}</Line>
        </code>
        {action.held && action.changes && path && <OtherFiles set={action.changes} />}
        <OutcomeBadges action={action} />
        {position && <span className="aside">{position}</span>}
      </h3>
      <p className="rule-line">
        <Scale />
        <span>
          Asked by <Line>{action.verdict.rule}</Line>
          {action.held && ". It has run, and its writes are held until you decide."}
        </span>
      </p>
    </>
  );
}

/** The heading names the path that a rule asked about, but the decision is for all of the command's writes. */
function OtherFiles({ set }: { set: ChangeSet }): ReactNode {
  const { data = [] } = useQuery(changesOf(useScope(), set.id));
  const others = withoutImpliedFolders(data).length - 1;
  return others > 0 && <span>and {plural(others, "more file")}</span>;
}

/** The arguments of these tools are not shown, since the diff has the same information. */
const fileWriters = ["write_file", "edit_file", "delete"];

function RequestDetails({ action }: { action: Action }): ReactNode {
  const { tool, args, description, verdict, changes, held } = action;
  const { command, ...others } = JSON.parse(args) as Args;
  const isCommand = (tool === "execute" || isHook(action)) && typeof command === "string";
  const onlyURL = tool === "web_fetch" && Object.keys(others).join() === "url" && command === undefined && others.url;
  return (
    <div className="request-details">
      {!description.includes(verdict.rule) && (
        <p>
          <Text>{description}</Text>
        </p>
      )}
      {isCommand && <Block className="terminal">{`$ ${command}`}</Block>}
      {isCommand && tool === "execute" && <Arguments args={others} />}
      {typeof onlyURL === "string" ? (
        <Block className="terminal">{`GET ${onlyURL}`}</Block>
      ) : (
        !isCommand && (!changes || held || !fileWriters.includes(tool)) && <Block>{args}</Block>
      )}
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
        return <ChangeBrowser changes={changes} set={set.id} first={asked} />;
      }}
    </Await>
  );
}

import {
  Bot,
  FilePen,
  FilePlus,
  FileText,
  Folder,
  Globe,
  ListChecks,
  MessageCircleQuestion,
  Scale,
  Search,
  SquareTerminal,
  Trash2,
  Webhook,
  Wrench,
  type LucideIcon,
} from "lucide-react";
import { useState, type ReactNode } from "react";
import { reword } from "../api/errors";
import { draftOf, resultsOf, textOf, type Thread } from "../api/thread";
import type { Args, Call, DecisionType, Message } from "../api/types";
import { plural, subjectOf } from "../lib/format";
import { openAudit, openFile } from "../lib/location";
import { Badge, Notice, Spinner, type Tone } from "../ui/common";
import { Block, Line } from "../ui/Text";
import { Disclosure } from "./Disclosure";
import { HookBadge, Hooks, hooksFor } from "./Hooks";
import { Todos } from "./Plan";
import { draftMessage, Images, ChatMessage } from "./ChatMessage";

const icons = new Map<string, LucideIcon>([
  ["ls", Folder],
  ["read_file", FileText],
  ["write_file", FilePlus],
  ["edit_file", FilePen],
  ["delete", Trash2],
  ["glob", Search],
  ["grep", Search],
  ["execute", SquareTerminal],
  ["job", SquareTerminal],
  ["write_todos", ListChecks],
  ["task", Bot],
  ["hook", Webhook],
  ["ask_user", MessageCircleQuestion],
  ["web_fetch", Globe],
]);

export function ToolIcon({ tool }: { tool: string }): ReactNode {
  const found = { Icon: icons.get(tool) ?? (/_async_tasks?$/.test(tool) ? Bot : Wrench) };
  return <found.Icon />;
}

export const decisionLabels: Record<DecisionType, [Tone, string]> = {
  approve: ["good", "Approved"],
  edit: ["good", "Edited"],
  reject: ["bad", "Rejected"],
  respond: ["quiet", "Answered"],
};

interface Props {
  thread: Thread;
  call: Call;
  result: Message | undefined;
}

const taskEnds: Record<string, [Tone, string] | undefined> = {
  success: ["good", "Done"],
  error: ["bad", "Failed"],
  cancelled: ["quiet", "Cancelled"],
};

function Outcome({ thread, call, result }: Props): ReactNode {
  const status = thread.tasks[call.id]?.status;
  if (status) {
    const [tone, words] = taskEnds[status] ?? ["quiet", "Waiting"];
    return status === "running" && thread.run ? <Spinner /> : <Badge tone={tone}>{words}</Badge>;
  }
  if (!result) {
    if (thread.run) return <Spinner />;
    const asks = thread.interrupt?.actions.some((action) => action.call_id === call.id);
    const needs = call.name === "ask_user" ? "Needs an answer" : "Needs review";
    return <Badge tone={asks ? "ask" : "quiet"}>{asks ? needs : "Waiting"}</Badge>;
  }
  if (result.verdict?.mode === "deny")
    return <Badge tone="bad">{thread.reviews[call.id]?.args ? "Edited, denied" : "Denied"}</Badge>;
  const { decision, expired, args } = thread.reviews[call.id] ?? {};
  if (expired) return <Badge tone="bad">Expired</Badge>;
  if (decision) {
    const [tone, words] = decisionLabels[args && decision === "approve" ? "edit" : decision];
    const failed = result.failed && decision !== "reject";
    return <Badge tone={failed ? "bad" : tone}>{failed ? `${words}, failed` : words}</Badge>;
  }
  if (!result.failed) return <span className="aside">Allowed</span>;
  return result.verdict?.mode === "interrupt" ? (
    <Badge tone="quiet">Withdrawn</Badge>
  ) : (
    <Badge tone="bad">Failed</Badge>
  );
}

export function ToolCall(props: Props): ReactNode {
  const { thread, call: asked, result } = props;
  const review = thread.reviews[asked.id];
  const call = review?.args ? { ...asked, name: review.tool ?? asked.name, args: review.args } : asked;
  const isCommand = call.name === "execute";
  const isBackgroundTask = call.name === "start_async_task";
  const isTask = call.name === "task" || isBackgroundTask;
  const hooks = hooksFor(thread, call.id);
  const output = result ? textOf(result) : thread.output[call.id];
  const reviewer = review?.expired ? "" : review?.user;
  const { file_path: path, subagent_type: subagent } = call.args;
  return (
    <Disclosure
      id={call.id}
      className="call"
      open={result?.verdict?.mode === "deny" || (isCommand ? Boolean(output) : isTask && !result)}
      summary={
        <>
          <ToolIcon tool={call.name} />
          <strong>
            <Line>{isTask && typeof subagent === "string" ? subagent : call.name}</Line>
          </strong>
          <code className="clip">
            <Line>{subjectOf(call.args).slice(0, 200)}</Line>
          </code>
          {(isBackgroundTask || (isCommand && call.args.background === true)) && <Badge tone="quiet">Background</Badge>}
          <HookBadge runs={hooks} />
          <Outcome {...props} />
        </>
      }
    >
      {isTask && <Task thread={thread} id={call.id} />}
      {isCommand ? (
        <Block className="terminal">{`$ ${subjectOf(call.args)}\n${output?.replaceAll("\r\n", "\n") ?? ""}`}</Block>
      ) : (
        <>
          {!isTask && <Arguments args={call.args} />}
          {output && (!isTask || result?.failed) && <Block className="result">{output}</Block>}
        </>
      )}
      {call !== asked && (
        <Disclosure id={`${call.id} asked`} className="reasoning" summary="What the model asked for, before the edit">
          <Arguments args={asked.args} />
        </Disclosure>
      )}
      {result && <Images message={result} />}
      <Hooks runs={hooks} />
      {result?.verdict && (
        <p className="rule-line">
          <Scale />
          <span>
            <Line>{result.verdict.rule + (reviewer ? `, reviewed by ${reviewer}` : "")}</Line>
          </span>
          {typeof path === "string" && !result.failed && call.name !== "delete" && (
            <button className="link" onClick={() => openFile(path)}>
              Open file
            </button>
          )}
          <button className="link" onClick={() => openAudit(call.id)}>
            Show in audit
          </button>
        </p>
      )}
    </Disclosure>
  );
}

const isFlatList = (value: unknown): boolean => Array.isArray(value) && value.every((item) => typeof item !== "object");

export function Arguments({ args }: { args: Args }): ReactNode {
  if (Object.keys(args).length === 0) return null;
  return (
    <dl className="arguments">
      {Object.entries(args).map(([name, value]) => (
        <div key={name}>
          <dt>
            <Line>{name}</Line>
          </dt>
          <dd>
            <Block className="bare">
              {typeof value === "string" ? value : JSON.stringify(value, null, isFlatList(value) ? 0 : 2)}
            </Block>
          </dd>
        </div>
      ))}
    </dl>
  );
}

const stepsAtOnce = 30;

/** Shows the latest steps of a subagent's conversation. */
export function Task({ thread, id }: { thread: Thread; id: string }): ReactNode {
  const [shown, setShown] = useState(stepsAtOnce);
  const { messages = [], todos = [], error } = thread.tasks[id] ?? {};
  const draft = draftOf(thread, id, messages);
  const steps = messages.filter((message) => message.role !== "tool").concat(draft ? [draftMessage(draft)] : []);
  const results = resultsOf(messages);
  return (
    <div className="task">
      {steps.length > shown && (
        <button className="link" onClick={() => setShown(shown + stepsAtOnce)}>
          Show more of {plural(steps.length - shown, "earlier step")}
        </button>
      )}
      {steps.slice(-shown).map((message) => (
        <div key={message.id}>
          <ChatMessage message={message} />
          {message.calls?.map((call) => (
            // A subagent cannot delegate, so its own `task` calls have no conversation to show.
            <ToolCall key={call.id} thread={{ ...thread, tasks: {} }} call={call} result={results.get(call.id)} />
          ))}
        </div>
      ))}
      {todos.length > 0 && <Todos todos={todos} />}
      {error && <Notice tone="quiet">{reword(error)}</Notice>}
    </div>
  );
}

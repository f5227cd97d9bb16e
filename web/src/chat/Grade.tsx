import { CircleCheck, CircleX, ClipboardCheck } from "lucide-react";
import type { ReactNode } from "react";
import { resultsOf, type Thread } from "../api/thread";
import type { Message } from "../api/types";
import { Badge, Spinner } from "../ui/common";
import { Text } from "../ui/Text";
import { Disclosure } from "./Disclosure";
import { Task } from "./ToolCall";

/** The grader's answer. The server has checked it against this shape. */
interface Verdict {
  result: "satisfied" | "needs_revision" | "failed";
  explanation: string;
  criteria: { name: string; passed: boolean; gap?: string }[];
}

function verdictOf(messages: Message[]): Verdict | undefined {
  const results = resultsOf(messages);
  const accepted = messages
    .flatMap((message) => message.calls ?? [])
    .findLast(({ id, name }) => name === "final_answer" && results.has(id) && !results.get(id)?.failed);
  return accepted?.args as Verdict | undefined;
}

/** The check of a reply against the rubric. */
export function Grade({ thread, task }: { thread: Thread; task: string }): ReactNode {
  const verdict = verdictOf(thread.tasks[task]?.messages ?? []);
  const met = verdict?.result === "satisfied" && verdict.criteria.every(({ passed }) => passed);
  const isLatest = thread.messages.findLast(({ role }) => role === "assistant")?.id === thread.tasks[task]?.grades;

  function outcome(): ReactNode {
    if (!verdict) return thread.run && isLatest ? <Spinner /> : <Badge tone="quiet">No verdict</Badge>;
    if (verdict.result === "failed") return <Badge tone="bad">Cannot be applied</Badge>;
    return <Badge tone={met ? "good" : "ask"}>{met ? "Met" : "Not met"}</Badge>;
  }

  return (
    <Disclosure
      id={task}
      className="call"
      summary={
        <>
          <ClipboardCheck />
          <strong>Rubric</strong>
          <span className="subject clip">{verdict && <Text>{verdict.explanation}</Text>}</span>
          {outcome()}
        </>
      }
    >
      {verdict && (
        <p className="aside">
          <Text>{verdict.explanation}</Text>
        </p>
      )}
      {verdict && (
        <ul className="criteria">
          {verdict.criteria.map(({ name, passed, gap }, i) => (
            <li key={i} data-passed={passed}>
              {passed ? <CircleCheck role="img" aria-label="Passed" /> : <CircleX role="img" aria-label="Not passed" />}
              <span>
                <Text>{passed || !gap ? name : `${name}: ${gap}`}</Text>
              </span>
            </li>
          ))}
        </ul>
      )}
      <Disclosure id={`${task} steps`} className="reasoning" summary="The grader's steps">
        <Task thread={thread} id={task} />
      </Disclosure>
    </Disclosure>
  );
}

import { useMemo, useState, type ReactNode } from "react";
import { draftOf, isPrompt, resultsOf, type Thread } from "../api/thread";
import type { Call, Message } from "../api/types";
import { Spinner } from "../ui/common";
import { VirtualList } from "../ui/VirtualList";
import { ExpandedContext } from "./Disclosure";
import { draftMessage, ChatMessage } from "./ChatMessage";
import { Grade } from "./Grade";
import { Hooks, hooksFor } from "./Hooks";
import { ToolCall } from "./ToolCall";

/** A row with `checks` has the hooks and the grade of the reply with that id. */
type Row = Message | Call | { id: string; checks: string } | { id: "working" };

export function Transcript({ thread }: { thread: Thread }): ReactNode {
  const [expanded] = useState(() => new Map<string, boolean>());
  const { messages, tasks, hooks } = thread;
  const results = useMemo(() => resultsOf(messages), [messages]);
  const settled = useMemo(() => {
    const checked = new Set([
      ...Object.values(hooks).map((run) => run.for),
      ...Object.values(tasks).map((task) => task.grades),
    ]);
    return messages.flatMap((message): Row[] => {
      const { id, role, calls = [] } = message;
      const checks = checked.has(id) ? [{ id: `${id} checks`, checks: id }] : [];
      return role === "tool" ? [] : [message, ...calls, ...checks];
    });
  }, [messages, tasks, hooks]);
  const draft = draftOf(thread, "", messages);
  const rows = settled.concat(draft ? [draftMessage(draft)] : [], thread.run ? [{ id: "working" }] : []);
  const lastPrompt = messages.findLast(isPrompt)?.id ?? "";

  return (
    <ExpandedContext value={expanded}>
      <VirtualList
        className="transcript"
        role="region"
        aria-label="Conversation"
        items={rows}
        rowHeight={56}
        keyOf={(row) => row.id}
        followEnd={lastPrompt}
      >
        {(row) => {
          if ("role" in row) return <ChatMessage message={row} />;
          if ("name" in row) return <ToolCall thread={thread} call={row} result={results.get(row.id)} />;
          if ("checks" in row) {
            const grader = Object.keys(tasks).findLast((task) => tasks[task]?.grades === row.checks);
            return (
              <>
                <Hooks runs={hooksFor(thread, row.checks)} />
                {grader && <Grade thread={thread} task={grader} />}
              </>
            );
          }
          return (
            <p className="working" role="status">
              <Spinner /> Working
            </p>
          );
        }}
      </VirtualList>
    </ExpandedContext>
  );
}

import { useMemo, useState, type ReactNode } from "react";
import { draftOf, resultsOf, type Thread } from "../api/thread";
import type { Call, Message } from "../api/types";
import { Spinner } from "../ui/common";
import { VirtualList } from "../ui/VirtualList";
import { ExpandedContext } from "./Disclosure";
import { draftMessage, ChatMessage } from "./ChatMessage";
import { ToolCall } from "./ToolCall";

type Row = Message | Call | { id: "working" };

export function Transcript({ thread }: { thread: Thread }): ReactNode {
  const [expanded] = useState(() => new Map<string, boolean>());
  const { messages } = thread;
  const results = useMemo(() => resultsOf(messages), [messages]);
  const settled = useMemo(
    () => messages.flatMap((m): Row[] => (m.role === "tool" ? [] : [m, ...(m.calls ?? [])])),
    [messages],
  );
  const draft = draftOf(thread, "", messages);
  const rows = settled.concat(draft ? [draftMessage(draft)] : [], thread.run ? [{ id: "working" }] : []);
  const lastPrompt = messages.findLast((message) => message.role === "user")?.id ?? "";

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

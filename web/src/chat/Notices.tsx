import { X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { reword } from "../api/errors";
import { runOf, type Thread } from "../api/thread";
import { useWarnings } from "../api/warnings";
import { Overtaken } from "../approval/Overtaken";
import { useStorageIsFull } from "../lib/kept";
import { useViewState } from "../lib/location";
import { IconButton, Notice } from "../ui/common";
import { restoreDraft } from "./draft";

/** What the user should know about the thread's latest run. `resume` is set if they may continue it. */
export function Notices({ thread, resume }: { thread: Thread; resume?: () => void }): ReactNode {
  const { run, interrupt, error, unfinished, stopped, unsent } = thread;
  const linked = useViewState().interrupt;
  // Whoever has seen the linked request here needs no telling when it ends.
  const [seen, setSeen] = useState("");
  if (linked === interrupt?.id && seen !== linked) setSeen(linked);
  const [warnings, dismiss] = useWarnings(runOf(thread));
  const storageIsFull = useStorageIsFull();
  const halt = stopped ? "The run was stopped." : "The run ended before it had finished.";
  return (
    <div className="notices">
      {interrupt && linked && linked !== interrupt.id && (
        <Notice tone="ask">The request that your link was for is no longer waiting. This is a different one.</Notice>
      )}
      {!interrupt && !run && linked && linked !== seen && (
        <Notice tone="ask">The request that your link was for is no longer waiting.</Notice>
      )}
      {storageIsFull && (
        <Notice tone="ask">The browser's storage is full, so what you type is kept only in this tab.</Notice>
      )}
      {warnings.length > 0 && (
        <Notice tone="ask" action={<IconButton icon={X} label="Dismiss warnings" onClick={dismiss} />}>
          {warnings.join("\n")}
        </Notice>
      )}
      {!run && (!interrupt || unsent) && (error || unfinished) && (
        <Notice
          tone={error ? "bad" : "quiet"}
          action={resume && unfinished && <button onClick={resume}>Continue</button>}
        >
          {error ? reword(error) : halt}
        </Notice>
      )}
      {unsent && (
        <Notice
          tone="ask"
          action={<button onClick={() => restoreDraft(thread.info.thread_id, unsent)}>Edit it</button>}
        >
          {`The agent did not get your message:\n${unsent}`}
        </Notice>
      )}
      {!run && <Overtaken waiting={interrupt?.id} />}
    </div>
  );
}

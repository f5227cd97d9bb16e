// Sends the messages that are queued in threads which the page is not following.

import { useEffect, useEffectEvent } from "react";
import { send } from "../api/actions";
import { ApiError, get, route } from "../api/client";
import type { Page, ThreadInfo } from "../api/types";
import { threadsWith } from "../lib/kept";
import { enqueue, isQueuedHere, restoreDraft, takeQueued, whileSending } from "./draft";

/** `shown` is the thread on screen. Its composer sends its message, unless the tab is hidden and so has no stream. */
export function useQueuedElsewhere(shown: string): void {
  const isDue = useEffectEvent((thread: string) => (thread !== shown || document.hidden) && isQueuedHere(thread));
  useEffect(() => {
    const ended = new AbortController();
    async function check(): Promise<void> {
      if (!threadsWith("queued").some((thread) => isDue(thread))) return;
      const { items } = await get<Page<ThreadInfo>>(route("threads"), ended.signal);
      for (const { thread_id: thread, agent, status } of items) {
        const text = (status === "idle" || status === "error") && isDue(thread) && takeQueued(thread);
        if (!text) continue;
        await whileSending(thread, text, send({ thread, agent }, text), (error) => {
          // A thread is listed as idle until its next run has begun.
          if (error instanceof ApiError && error.status === 409) enqueue(thread, text);
          else restoreDraft(thread, text);
        });
      }
    }
    const timer = setInterval(() => void check().catch(() => undefined), 2000); // the next check tries again
    return () => {
      clearInterval(timer);
      ended.abort();
    };
  }, []);
}

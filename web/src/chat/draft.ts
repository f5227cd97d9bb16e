// The message that the user is writing, and the one that waits for the end of a run.

import { useEffect, useEffectEvent } from "react";
import { useScope } from "../api/queries";
import { getKept, setKept, useKept } from "../lib/kept";

/** Puts text back in a thread's composer, before whatever has been typed there since. */
export function restoreDraft(thread: string, text: string): void {
  setKept(thread, "draft", "", [text, getKept<string>(thread, "draft")].filter(Boolean).join("\n\n"));
}

interface Queued {
  text: string;
  /** Only the tab that queued a message sends it by itself, so two tabs cannot both send it. */
  tab: string;
}

const tab = (window.name ||= String(Math.random())); // unlike a variable, a window's name outlasts a reload

/** Sends the queued message once `ready`. If sending fails, the text returns to the composer. */
export function useOutbox(ready: boolean, send: (text: string) => Promise<void>) {
  const { thread } = useScope();
  const [queued, setQueued] = useKept<Queued>("queued");

  function sendNow(text: string): void {
    const settled = new AbortController();
    const restore = (): void => {
      if (!settled.signal.aborted) restoreDraft(thread, text);
      settled.abort();
    };
    // Leaving the page cuts the request off, perhaps before the server has it.
    addEventListener("pagehide", restore, { signal: settled.signal });
    send(text).then(() => settled.abort(), restore);
  }

  const flush = useEffectEvent(() => {
    const text = getKept<Queued>(thread, "queued")?.text;
    setQueued(undefined);
    if (text) sendNow(text);
  });
  const isDue = ready && queued?.tab === tab;
  useEffect(() => {
    if (isDue) flush();
  }, [isDue]);

  return {
    queued: queued?.text,
    setQueued: (text: string | undefined) => setQueued(text ? { tab, text } : undefined),
    sendNow,
    enqueue: (text: string) => setQueued({ tab, text: queued ? `${queued.text}\n\n${text}` : text }),
    takeBack: () => {
      restoreDraft(thread, queued?.text ?? "");
      setQueued(undefined);
    },
  };
}

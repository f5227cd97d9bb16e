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

export const isQueuedHere = (thread: string): boolean => getKept<Queued>(thread, "queued")?.tab === tab;

/** Adds text to the thread's queued message. */
export function enqueue(thread: string, text: string): void {
  const earlier = getKept<Queued>(thread, "queued")?.text;
  setKept(thread, "queued", "", { tab, text: earlier ? `${earlier}\n\n${text}` : text });
}

/** Removes the thread's queued message, and returns it. */
export function takeQueued(thread: string): string {
  const text = getKept<Queued>(thread, "queued")?.text ?? "";
  setKept(thread, "queued", "", undefined);
  return text;
}

/**
 * Looks after text that is in a request and nowhere else. If the request fails, `failed` gets the error. If the page
 * closes or the session ends first, the text returns to the composer, since the server may not have it.
 */
export async function whileSending(
  thread: string,
  text: string,
  request: Promise<void>,
  failed: (error: unknown) => void,
) {
  const settled = new AbortController();
  function restore(): void {
    settled.abort();
    restoreDraft(thread, text);
  }
  for (const event of ["pagehide", "userchange"]) addEventListener(event, restore, { signal: settled.signal });
  try {
    await request;
  } catch (error) {
    if (!settled.signal.aborted) failed(error);
  } finally {
    settled.abort();
  }
}

/** Sends the queued message once `ready`. If sending fails, the text returns to the composer. */
export function useOutbox(ready: boolean, send: (text: string) => Promise<void>) {
  const { thread } = useScope();
  const [queued] = useKept<Queued>("queued");
  const sendNow = (text: string): void => void whileSending(thread, text, send(text), () => restoreDraft(thread, text));

  const flush = useEffectEvent(() => {
    const text = takeQueued(thread);
    if (text) sendNow(text);
  });
  const isDue = ready && queued?.tab === tab;
  useEffect(() => {
    if (isDue) flush();
  }, [isDue]);

  return { queued: queued?.text, sendNow };
}

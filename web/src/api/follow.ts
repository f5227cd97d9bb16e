import { createParser } from "eventsource-parser";
import { useEffect, useState, useSyncExternalStore } from "react";
import { ApiError, request, route } from "./client";
import { noteOutage, refreshAll } from "./connection";
import { refreshFiles, refreshThreads } from "./queries";
import { noteWarning } from "./warnings";
import { mergeAudited, runOf, withEvent, withoutDrafts, withSnapshot, type Thread } from "./thread";
import type { AgentEvent, Audited, Job, Snapshot } from "./types";

export interface Followed {
  id: string;
  thread?: Thread;
  /** Set while the server refuses the thread. An approver sees a thread only while it waits for them. */
  error?: ApiError;
}

/** The server sends something every few seconds, so a longer silence means that the connection is dead. */
const idleTimeout = 20_000;

/** Follows a thread, including runs that other clients start. It reconnects if the server restarts. */
export function useThread(id: string): Followed {
  const [followed, setFollowed] = useState<Followed>({ id });
  // A browser allows few connections to one server, so a hidden tab closes its stream.
  const visible = useSyncExternalStore(onVisibilityChange, () => !document.hidden);
  useEffect(() => {
    if (!id || !visible) return;
    const ended = new AbortController();
    void follow(id, ended.signal, setFollowed);
    return () => ended.abort();
  }, [id, visible]);
  return followed.id === id ? followed : { id };
}

function onVisibilityChange(notify: () => void): () => void {
  document.addEventListener("visibilitychange", notify);
  return () => document.removeEventListener("visibilitychange", notify);
}

async function follow(id: string, signal: AbortSignal, show: (followed: Followed) => void): Promise<void> {
  let thread: Thread | undefined;
  let reconnecting = false;
  let refusal: ApiError | undefined;
  let pause = 0;
  const render = throttled(30, () => {
    if (!signal.aborted) show({ id, thread, error: refusal });
  });
  const refresh = throttled(150, () => {
    void refreshFiles();
    void refreshThreads();
  });

  function receive(name: string | undefined, data: string): void {
    if (name === "snapshot") {
      if (thread) refresh();
      if (reconnecting) void refreshAll();
      thread = withSnapshot(thread && reconnecting ? withoutDrafts(thread) : thread, JSON.parse(data) as Snapshot);
      reconnecting = false;
      refusal = undefined;
      pause = 0;
    } else if (name === "jobs" && thread) {
      thread = { ...thread, jobs: JSON.parse(data) as Job[] };
    } else if (name === "audited" && thread) {
      thread = { ...thread, ...mergeAudited(thread, JSON.parse(data) as Audited) };
    } else if (name === "title" && thread) {
      thread = { ...thread, info: { ...thread.info, title: JSON.parse(data) as string } };
    } else if (name === "agent" && thread) {
      const event = JSON.parse(data) as AgentEvent;
      thread = withEvent(thread, event);
      if (event.type === "changes") refresh();
      if (event.type === "warning") noteWarning(id, runOf(thread), event.text ?? "");
    }
    render();
  }

  refresh();
  while (!signal.aborted) {
    try {
      await listen(route("events", { thread: id }), signal, receive);
    } catch (error) {
      if (error instanceof ApiError && [401, 403, 404, 422].includes(error.status)) {
        [thread, refusal] = [undefined, error];
      }
    }
    reconnecting = true;
    render();
    pause = Math.min(2 * pause + 250, 2000);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** Reads one connection to its end, and closes it: a browser allows only six to one server. */
async function listen(url: string, signal: AbortSignal, receive: (name: string | undefined, data: string) => void) {
  const connection = new AbortController();
  const parser = createParser({
    onEvent({ event, data }) {
      try {
        receive(event, data);
      } catch (error) {
        reportError(error); // a bug in handling one event, which reconnecting would not fix
      }
    },
  });
  try {
    const response = await request(url, { signal: AbortSignal.any([signal, connection.signal]) });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    while (reader) {
      const watchdog = setTimeout(() => {
        noteOutage();
        connection.abort();
      }, idleTimeout);
      const { done, value } = await reader.read().finally(() => clearTimeout(watchdog));
      if (done) return;
      parser.feed(value);
    }
  } finally {
    connection.abort();
  }
}

/** Returns a function that schedules `work`. Calls within `delay` milliseconds are merged into one. */
function throttled(delay: number, work: () => void): () => void {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    setTimeout(() => {
      waiting = false;
      work();
    }, delay);
  };
}

// Whether the server can be reached. When it comes back, every view is refreshed from here, so none retries by itself.

import { QueryClient } from "@tanstack/react-query";
import { useSyncExternalStore } from "react";

export const queries = new QueryClient({
  // The server is often on the same machine, so requests are sent even when the browser is offline.
  defaultOptions: {
    queries: { retry: false, networkMode: "always" },
    mutations: { networkMode: "always" },
  },
});

export const refreshAll = (): Promise<void> => queries.invalidateQueries();

let online = true;
let lastReached = 0;
let probing = false;
let codeIsMissing = false;
const changes = new EventTarget();

function setOnline(value: boolean): void {
  online = value;
  changes.dispatchEvent(new Event("change"));
}

function subscribe(notify: () => void): () => void {
  changes.addEventListener("change", notify);
  return () => changes.removeEventListener("change", notify);
}

export const useOnline = (): boolean => useSyncExternalStore(subscribe, () => online);

/** Returns when the latest outage ended. */
export const useRecoveryTime = (): number => useSyncExternalStore(subscribe, () => lastReached);

/** Any answer will do, except a proxy's report that the server behind it is down. */
function probe(): Promise<boolean> {
  return fetch("/info", { cache: "no-store", redirect: "manual", signal: AbortSignal.timeout(5000) }).then(
    ({ status }) => status < 500,
    () => false,
  );
}

/** Reports that a request did not reach the server. */
export function noteOutage(): void {
  if (!probing) void awaitServer();
}

/** Reports that the server has answered, which the next probe may take a second to find out. */
export const noteAnswer = (): void => setOnline(true);

async function awaitServer(): Promise<void> {
  probing = true;
  // The first pause also keeps a request that always fails from being repeated without a break.
  for (let pause = 250; ; pause = Math.min(2 * pause, 1000)) {
    const reached = await probe();
    if (!reached) setOnline(false);
    else if (!online) break;
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (reached) break;
  }
  probing = false;
  lastReached = Date.now();
  setOnline(true);
  if (codeIsMissing) reloadOnce();
  void refreshAll();
}

/**
 * A browser never fetches a module again once that has failed, and an upgraded server no longer has the old ones.
 * Only a reload helps. It loses nothing, since the view is in the address and what was typed is kept.
 */
function reloadOnce(): void {
  const { reloaded = 0 } = (history.state ?? {}) as { reloaded?: number };
  codeIsMissing = false;
  if (Date.now() - reloaded < 3000) return;
  history.replaceState({ reloaded: Date.now() }, "");
  location.reload();
}

/** The errors of modules that could not be fetched. They come from an outage, not from a bug. */
export const loadFailures = new Set<unknown>();

addEventListener("vite:preloadError", (event) => {
  loadFailures.add((event as Event & { payload: unknown }).payload);
  codeIsMissing = true;
  noteOutage();
});

// What is on show lives in the address, so that a reload or a link brings it back.

import { useMemo, useSyncExternalStore, type MouseEvent } from "react";

export interface Place {
  thread: string;
  agent: string;
  /** The workspace's tab, and the file that is open in it. */
  tab: string;
  path: string;
  /** The call whose records the audit points out. */
  call: string;
  /** Which of threads, chat and workspace a narrow screen shows. */
  pane: string;
}

function parse(search: string): Place {
  const query = new URLSearchParams(search);
  const get = (name: keyof Place): string => query.get(name) ?? "";
  return {
    thread: get("thread"),
    agent: get("agent"),
    tab: get("tab"),
    path: get("path"),
    call: get("call"),
    pane: get("pane"),
  };
}

function addressOf(change: Partial<Place>): string {
  const entries = Object.entries({ ...parse(location.search), call: "", ...change }).filter(([, value]) => value);
  return entries.length ? `/?${new URLSearchParams(entries).toString()}` : "/";
}

export function navigate(change: Partial<Place>, how: "push" | "replace" = "push"): void {
  history[how === "push" ? "pushState" : "replaceState"](null, "", addressOf(change));
  dispatchEvent(new PopStateEvent("popstate"));
}

export const openFile = (path: string): void => navigate({ tab: "", path, pane: "workspace" });

export const openAudit = (call: string): void => navigate({ tab: "audit", call, pane: "workspace" });

/** Returns the props of a link that moves within the page, or opens a tab as any link does. */
export function linkTo(change: Partial<Place>): { href: string; onClick: (event: MouseEvent) => void } {
  return {
    href: addressOf(change),
    onClick(event) {
      if (event.metaKey || event.ctrlKey || event.shiftKey) return;
      event.preventDefault();
      navigate(change);
    },
  };
}

function subscribe(notify: () => void): () => void {
  addEventListener("popstate", notify);
  return () => removeEventListener("popstate", notify);
}

export function usePlace(): Place {
  const search = useSyncExternalStore(subscribe, () => location.search);
  return useMemo(() => parse(search), [search]);
}

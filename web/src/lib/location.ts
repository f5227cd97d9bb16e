// The current view is stored in the URL, so that a reload or a link restores it.

import { useMemo, useSyncExternalStore, type MouseEvent } from "react";

export interface ViewState {
  thread: string;
  agent: string;
  /** The workspace's tab, and the file that is open in it. */
  tab: string;
  path: string;
  /** The call whose audit records are highlighted. */
  call: string;
  /** The approval that a webhook's link was for. */
  interrupt: string;
  /** "inbox" if the sidebar lists only the threads that wait. */
  list: string;
  /** Which of threads, chat and workspace a narrow screen shows. */
  pane: string;
}

function parse(search: string): ViewState {
  const query = new URLSearchParams(search);
  const get = (name: keyof ViewState): string => query.get(name) ?? "";
  return {
    thread: get("thread"),
    agent: get("agent"),
    tab: get("tab"),
    path: get("path"),
    call: get("call"),
    interrupt: get("interrupt"),
    list: get("list"),
    pane: get("pane"),
  };
}

function urlOf(change: Partial<ViewState>): string {
  const entries = Object.entries({ ...parse(location.search), call: "", interrupt: "", ...change }).filter(
    ([, value]) => value,
  );
  return entries.length ? `/?${new URLSearchParams(entries).toString()}` : "/";
}

export function navigate(change: Partial<ViewState>, how: "push" | "replace" = "push"): void {
  history[how === "push" ? "pushState" : "replaceState"](null, "", urlOf(change));
  dispatchEvent(new PopStateEvent("popstate"));
}

export const openFile = (path: string): void => navigate({ tab: "", path, pane: "workspace" });

export const openAudit = (call: string): void => navigate({ tab: "audit", call, pane: "workspace" });

/** Returns the props of a link that navigates without a reload. A modified click opens a tab as usual. */
export function linkTo(change: Partial<ViewState>): { href: string; onClick: (event: MouseEvent) => void } {
  return {
    href: urlOf(change),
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

export function useViewState(): ViewState {
  const search = useSyncExternalStore(subscribe, () => location.search);
  return useMemo(() => parse(search), [search]);
}

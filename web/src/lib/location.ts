// The current view is stored in the URL, so that a reload or a link restores it.

import { useMemo, useSyncExternalStore, type MouseEvent } from "react";

export interface ViewState {
  thread: string;
  agent: string;
  /** The workspace's tab, and the file that is open in it. */
  tab: string;
  path: string;
  /** The turn or the save that Changes shows, and the file that is chosen in it. */
  turn: string;
  change: string;
  /** The path whose changes the audit shows. */
  changed: string;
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
  const view = {
    thread: get("thread"),
    agent: get("agent"),
    tab: get("tab"),
    path: get("path"),
    turn: get("turn"),
    change: get("change"),
    changed: get("changed"),
    call: get("call"),
    interrupt: get("interrupt"),
    list: get("list"),
    pane: get("pane"),
  };
  return { ...view, pane: view.pane === "chat" ? "" : view.pane || impliedPane(view) };
}

/** A link to a file or a tab opens the workspace on a narrow screen, unless it names another pane. */
const impliedPane = ({ path, tab, interrupt }: ViewState): string => ((path || tab) && !interrupt ? "workspace" : "");

function urlOf(change: Partial<ViewState>): string {
  const current = parse(location.search);
  const leavesThread = change.thread !== undefined && change.thread !== current.thread;
  const next = { ...current, call: "", interrupt: "", ...(leavesThread && { turn: "", change: "" }), ...change };
  const pane = next.pane === impliedPane(next) ? "" : next.pane || "chat";
  const entries = Object.entries({ ...next, pane }).filter(([, value]) => value);
  return entries.length ? `/?${new URLSearchParams(entries).toString()}` : "/";
}

export function navigate(change: Partial<ViewState>, how: "push" | "replace" = "push"): void {
  const url = urlOf(change);
  const moves = how === "push" && url !== location.pathname + location.search;
  history[moves ? "pushState" : "replaceState"](null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

export const openFile = (path: string): void => navigate({ tab: "", path, pane: "workspace" });

export const openAudit = (call: string): void => navigate({ tab: "audit", call, changed: "", pane: "workspace" });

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

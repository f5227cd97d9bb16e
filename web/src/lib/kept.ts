// What the user has typed or marked and not yet sent: drafts, edits, decisions and dismissed notices.
//
// Each value belongs to a user, a thread ("" for the new one), a kind, and an id such as a path or a request's.
// It is one item of localStorage, so tabs share it and never overwrite each other's other values. A value for which
// there is no room goes to this tab's sessionStorage, or else stays in memory, and the page then asks before it closes.

import { useCallback, useMemo, useSyncExternalStore } from "react";
import { useScope } from "../api/queries";

const prefix = "paddock.kept.";

let user: string | undefined;
/** The user's values, as JSON by item name. */
const values = new Map<string, string>();
/** The items that localStorage had no room for. */
const unshared = new Set<string>();
const listeners = new Set<() => void>();

const nameOf = (...parts: string[]): string => prefix + JSON.stringify([user, ...parts]);
/** Returns what the names of all items with these first parts start with. */
const startOf = (...parts: string[]): string => `${nameOf(...parts).slice(0, -1)},`;
const partsOf = (name: string) => JSON.parse(name.slice(prefix.length)) as [string, string, string, string];
const namesUnder = (start: string): string[] => [...values.keys()].filter((name) => name.startsWith(start));
const hasUnshared = (): boolean => [...unshared].some((name) => name.startsWith(startOf()));
const notify = (): void => listeners.forEach((listener) => listener());

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

function parse(json: string | undefined): unknown {
  try {
    return json === undefined ? undefined : JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** Loads a user's values. Without a user, nothing is kept. */
export function keepFor(name: string | undefined): void {
  // A session that ends by itself must not lose what is only in memory, in case the same user signs in again.
  for (const item of values.keys()) if (!unshared.has(item)) values.delete(item);
  user = name;
  for (const storage of [localStorage, sessionStorage]) {
    for (const item of Object.keys(storage)) {
      if (!item.startsWith(startOf()) || unshared.has(item)) continue;
      values.set(item, storage.getItem(item) ?? "");
    }
  }
  for (const item of Object.keys(sessionStorage)) if (item.startsWith(startOf())) unshared.add(item);
}

function fits(storage: Storage, name: string, json: string): boolean {
  try {
    storage.setItem(name, json);
    return true;
  } catch {
    return false;
  }
}

function write(name: string, json: string | undefined): void {
  sessionStorage.removeItem(name);
  unshared.delete(name);
  if (json === undefined) {
    values.delete(name);
    localStorage.removeItem(name);
    return;
  }
  values.set(name, json);
  if (fits(localStorage, name, json)) return;
  unshared.add(name);
  fits(sessionStorage, name, json);
}

// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- only the caller knows its kind's type
export function getKept<T>(thread: string, kind: string, id = ""): T | undefined {
  return parse(values.get(nameOf(thread, kind, id))) as T | undefined;
}

/** Keeps a value, or forgets it if it is undefined. */
export function setKept(thread: string, kind: string, id: string, value: unknown): void {
  if (user === undefined) return;
  write(nameOf(thread, kind, id), value === undefined ? undefined : JSON.stringify(value));
  notify();
}

/** Forgets all of the user's values, or those of a thread, or those of one kind in a thread. */
export function forgetKept(...under: [thread?: string, kind?: string]): void {
  for (const name of namesUnder(startOf(...(under as string[])))) write(name, undefined);
  notify();
}

/** Gives one thread's values to another, as when the first message creates a thread. */
export function moveKept(from: string, to: string): void {
  for (const name of namesUnder(startOf(from))) {
    const [, , kind, id] = partsOf(name);
    const json = values.get(name);
    write(name, undefined);
    write(nameOf(to, kind, id), json);
  }
  notify();
}

/** Returns the threads that have a value of one kind. */
export function threadsWith(kind: string): string[] {
  const parts = namesUnder(startOf()).map(partsOf);
  return parts.flatMap(([, thread, its]) => (its === kind ? [thread] : []));
}

/** Like useState, for a value of the current thread. It also changes when another tab changes it. */
export function useKept<T>(kind: string, id = "", owner?: string): [T | undefined, (value: T | undefined) => void] {
  const scope = useScope();
  const thread = owner ?? scope.thread;
  const json = useSyncExternalStore(subscribe, () => values.get(nameOf(thread, kind, id)));
  const set = useCallback((value: T | undefined) => setKept(thread, kind, id, value), [thread, kind, id]);
  return [useMemo(() => parse(json) as T | undefined, [json]), set];
}

/** Like useKept, for a choice that holds in all threads. No thread's id has a control character. */
export const usePreference = <T>(name: string) => useKept<T>("preference", name, "\0");

/** Returns the ids of the current thread's values of one kind, such as the paths that have unsaved edits. */
export function useKeptIds(kind: string): string[] {
  const { thread } = useScope();
  const names = useSyncExternalStore(subscribe, () => namesUnder(startOf(thread, kind)).sort().join("\n"));
  return useMemo(() => (names ? names.split("\n").map((name) => partsOf(name)[3]) : []), [names]);
}

/** Reports whether something is kept only in this tab. */
export const useStorageIsFull = (): boolean => useSyncExternalStore(subscribe, hasUnshared);

addEventListener("storage", ({ key: name, storageArea }) => {
  if (storageArea !== localStorage || !name?.startsWith(startOf()) || unshared.has(name)) return;
  // The event's own value may be older than one that this tab has written since.
  const json = localStorage.getItem(name);
  if (json === null) values.delete(name);
  else values.set(name, json);
  notify();
});

addEventListener("beforeunload", (event) => {
  if (hasUnshared()) event.preventDefault();
});

import { queryOptions, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { createContext, use } from "react";
import { get, queries, route, type Params } from "./client";
import type { Change, Page, ThreadMode } from "./types";

/** The agent and thread whose files are shown. `thread` is "" until the first message or save creates one. */
export interface Scope {
  agent: string;
  thread: string;
}

export const ScopeContext = createContext<Scope>({ agent: "", thread: "" });

export const useScope = (): Scope => use(ScopeContext);

/** False in another user's thread, which a reviewer or an approver may read and answer, but not change. */
export const OwnedContext = createContext(true);

export const useOwned = (): boolean => use(OwnedContext);

export const ModeContext = createContext<ThreadMode | undefined>(undefined);

/** Returns the options of a query that `refreshFiles` refetches. */
export function scoped<T>(scope: Scope, name: string, params: Params = {}) {
  return queryOptions({
    queryKey: ["scoped", name, scope, params],
    queryFn: ({ signal }) => get<T>(route(name, { ...scope, ...params }), signal),
  });
}

export function useScoped<T>(name: string, params: Params = {}): UseQueryResult<T> {
  return useQuery(scoped<T>(useScope(), name, params));
}

export async function refreshFiles(): Promise<void> {
  // A request in flight may have started before the change.
  await queries.cancelQueries({ queryKey: ["scoped"] });
  await queries.invalidateQueries({ queryKey: ["scoped"] });
}

export const refreshThreads = (): Promise<void> => queries.invalidateQueries({ queryKey: ["threads"] });

/** Returns the query for all changes in a pending change set. If `set` is "", it gets the thread's net changes. */
export function changesOf(scope: Scope, set: string) {
  return queryOptions({
    queryKey: [set ? "set" : "scoped", "changes", scope, set],
    enabled: scope.thread !== "",
    staleTime: set ? Infinity : 0,
    structuralSharing: false,
    queryFn: async ({ signal }) => {
      let changes: Change[] = [];
      for (let more = true; more;) {
        const page = await get<Page<Change>>(route("changes", { ...scope, set, offset: changes.length }), signal);
        changes = changes.concat(page.items);
        more = page.more;
      }
      return changes;
    },
  });
}

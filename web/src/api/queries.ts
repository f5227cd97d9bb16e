import { queryOptions, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { createContext, use } from "react";
import { get, queries, route, type Params } from "./client";
import type { Change, Page } from "./types";

/** Whose files are on show. The thread is empty until something is written. */
export interface Scope {
  agent: string;
  thread: string;
}

export const ScopeContext = createContext<Scope>({ agent: "", thread: "" });

export const useScope = (): Scope => use(ScopeContext);

/** Describes a read that `refreshFiles` repeats. */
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
  // A read that is under way may have begun before the change.
  await queries.cancelQueries({ queryKey: ["scoped"] });
  await queries.invalidateQueries({ queryKey: ["scoped"] });
}

/** Describes all the changes of a pending set or, for "", the net of what the thread wrote. */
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

import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { FileDiff } from "lucide-react";
import type { ReactNode } from "react";
import { scoped, useScope } from "../api/queries";
import type { Change, GitChange } from "../api/types";
import { countEffects, withoutImpliedFolders } from "../lib/changes";
import { Await, Empty, Failure } from "../ui/common";
import { ChangeBrowser } from "./ChangeBrowser";
import { Git } from "./Git";
import { Undo } from "./Undo";

const emptyState = (
  <Empty icon={FileDiff} title="No changes">
    Everything that this thread's tools and commands write appears here as a diff.
  </Empty>
);

export function Changes({ query, running }: { query: UseQueryResult<Change[]>; running: boolean }): ReactNode {
  const scope = useScope();
  const git = useQuery({ ...scoped<GitChange[]>(scope, "git"), enabled: scope.thread !== "" });
  if (!scope.thread) return emptyState;

  const changes = withoutImpliedFolders(query.data ?? []);
  return (
    <>
      <Undo summary={countEffects(changes)} running={running} />
      {!query.error && <Failure error={git.error} retry={git.refetch} />}
      <Git changes={git.data} set="" />
      <Await query={query}>
        {() => (changes.length > 0 ? <ChangeBrowser changes={changes} set="" /> : !git.data?.length && emptyState)}
      </Await>
    </>
  );
}

import { useInfiniteQuery, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { FileDiff, Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import { get, route } from "../api/client";
import { changesOf, scoped, useScope } from "../api/queries";
import type { Change, GitChange, Page, TimelineStep } from "../api/types";
import { countEffects, withoutImpliedFolders } from "../lib/changes";
import { navigate, useViewState } from "../lib/location";
import { Await, Empty, Failure } from "../ui/common";
import { ChangeBrowser } from "./ChangeBrowser";
import { Git } from "./Git";
import { keyOf, Timeline } from "./Timeline";
import { Undo, useUndo } from "./Undo";

const emptyState = (
  <Empty icon={FileDiff} title="No changes">
    Everything that this thread's tools and commands write appears here as a diff.
  </Empty>
);

export function Changes({ query, running }: { query: UseQueryResult<Change[]>; running: boolean }): ReactNode {
  const scope = useScope();
  const { turn } = useViewState();
  const undo = useUndo(running);
  const timeline = useInfiniteQuery({
    queryKey: ["scoped", "timeline", scope],
    enabled: scope.thread !== "",
    queryFn: ({ pageParam: offset, signal }) =>
      get<Page<TimelineStep>>(route("timeline", { ...scope, offset }), signal),
    initialPageParam: 0,
    getNextPageParam: ({ more }, pages) => (more ? pages.flatMap((page) => page.items).length : undefined),
  });
  const steps = timeline.data?.pages.flatMap((page) => page.items) ?? [];
  if (!scope.thread || (timeline.isSuccess && steps.length === 0)) return emptyState;

  const chosen = steps.find((step) => keyOf(step) === turn);
  const last = steps.find((step) => !step.saved && !step.undone);
  return (
    <>
      <div className="toolbar">
        <span className="clip">{countEffects(withoutImpliedFolders(query.data ?? []))}</span>
        <button
          disabled={!last || undo.disabled}
          title={
            running ? "Undo waits until the run has ended" : last ? undefined : "The agent has no turn left to undo"
          }
          onClick={() => undo.ask(last)}
        >
          <Undo2 /> Undo last turn
        </button>
      </div>
      <Undo undo={undo} />
      {!query.error && <Failure error={timeline.error} retry={timeline.refetch} />}
      <Timeline
        steps={steps}
        chosen={chosen}
        undo={undo}
        more={timeline.hasNextPage ? () => void timeline.fetchNextPage() : undefined}
      />
      <SetOfChanges set={chosen?.set ?? ""} />
    </>
  );
}

/** The changes of one step of the timeline or, if `set` is "", of the whole thread. */
function SetOfChanges({ set }: { set: string }): ReactNode {
  const scope = useScope();
  const { change } = useViewState();
  const query = useQuery(changesOf(scope, set));
  const git = useQuery(scoped<GitChange[]>(scope, "git", { set }));
  const changes = withoutImpliedFolders(query.data ?? []);
  return (
    <>
      {!query.error && <Failure error={git.error} retry={git.refetch} />}
      <Git changes={git.data} set={set} />
      <Await query={query}>
        {() =>
          changes.length > 0 ? (
            <ChangeBrowser
              changes={changes}
              set={set}
              first={change}
              onChoose={(change) => navigate({ change }, "replace")}
            />
          ) : (
            !git.data?.length && (
              <Empty icon={FileDiff} title="No changes">
                Every file is as it was before.
              </Empty>
            )
          )
        }
      </Await>
    </>
  );
}

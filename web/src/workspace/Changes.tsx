import { useMutation, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { FileDiff, Undo2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { undo } from "../api/actions";
import { scoped, useScope } from "../api/queries";
import type { Change, ChangeSet, GitChange } from "../api/types";
import { countEffects, withoutImpliedFolders } from "../lib/changes";
import { Await, Empty, Failure, Notice } from "../ui/common";
import { ChangeBrowser } from "./ChangeBrowser";
import { Git } from "./Git";

const emptyState = (
  <Empty icon={FileDiff} title="No changes">
    Everything that this thread's tools and commands write appears here as a diff.
  </Empty>
);

const describeUndo = ({ added = 0, modified = 0, deleted = 0 }: ChangeSet): string =>
  `Undone: ${added + modified + deleted > 0 ? `${added + modified} restored, ${deleted} removed` : "no working file changed"}. The model has been told.`;

export function Changes({ query, running }: { query: UseQueryResult<Change[]>; running: boolean }): ReactNode {
  const scope = useScope();
  const [asking, setAsking] = useState(false);
  const undoing = useMutation({ mutationFn: () => undo(scope), onSettled: () => setAsking(false) });
  const git = useQuery({ ...scoped<GitChange[]>(scope, "git"), enabled: scope.thread !== "" });
  if (!scope.thread) return emptyState;

  const changes = withoutImpliedFolders(query.data ?? []);
  return (
    <>
      <div className="toolbar">
        <span className="clip">{asking ? "Undo the last turn's writes?" : countEffects(changes)}</span>
        {asking && <button onClick={() => setAsking(false)}>Cancel</button>}
        <button
          className={asking ? "danger" : ""}
          disabled={running || undoing.isPending}
          onClick={({ detail: clicks }) => {
            if (!asking) setAsking(true);
            else if (clicks < 2) undoing.mutate(); // a double click does not count as confirmation
          }}
        >
          <Undo2 /> {asking ? "Undo" : "Undo last turn"}
        </button>
      </div>
      <Failure error={undoing.error} />
      {undoing.data && <Notice tone="good">{describeUndo(undoing.data)}</Notice>}
      {undoing.data?.git && (
        <section className="undone" aria-label="Undone in git">
          <Git changes={undoing.data.git} />
        </section>
      )}
      {!query.error && <Failure error={git.error} retry={git.refetch} />}
      <Git changes={git.data} set="" />
      <Await query={query}>
        {() => (changes.length > 0 ? <ChangeBrowser changes={changes} set="" /> : !git.data?.length && emptyState)}
      </Await>
    </>
  );
}

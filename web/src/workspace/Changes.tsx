import { useMutation, type UseQueryResult } from "@tanstack/react-query";
import { FileDiff, Undo2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { undo } from "../api/actions";
import { useScope } from "../api/queries";
import type { Change, ChangeSet } from "../api/types";
import { countEffects, withoutImpliedFolders } from "../lib/changes";
import { Await, Empty, Failure, Notice } from "../ui/common";
import { ChangeBrowser } from "./ChangeBrowser";

const emptyState = (
  <Empty icon={FileDiff} title="No changes">
    Everything that this thread's tools and commands write appears here as a diff.
  </Empty>
);

const describeUndo = ({ added = 0, modified = 0, deleted = 0 }: ChangeSet): string =>
  `Undone: ${added + modified} restored, ${deleted} removed. The model has been told.`;

export function Changes({ query, running }: { query: UseQueryResult<Change[]>; running: boolean }): ReactNode {
  const scope = useScope();
  const [asking, setAsking] = useState(false);
  const undoing = useMutation({ mutationFn: () => undo(scope), onSettled: () => setAsking(false) });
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
      <Await query={query}>
        {() => (changes.length > 0 ? <ChangeBrowser changes={changes} set="" /> : emptyState)}
      </Await>
    </>
  );
}

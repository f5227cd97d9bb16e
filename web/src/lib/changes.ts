import type { Change, ChangeSet } from "../api/types";
import { parentOf } from "./format";

const trimmed = new WeakMap<Change[], Change[]>();

/** Leaves out the folders that come or go along with what is in them. */
export function withoutImpliedFolders(changes: Change[]): Change[] {
  let kept = trimmed.get(changes);
  if (!kept) {
    const parents = new Set(changes.map((change) => parentOf(change.path)));
    kept = changes.filter(({ kind, effect, path }) => kind !== "dir" || effect === "modified" || !parents.has(path));
    trimmed.set(changes, kept);
  }
  return kept;
}

export function describeCounts(counts: Omit<ChangeSet, "id">): string {
  return (["added", "modified", "deleted"] as const)
    .flatMap((effect) => (counts[effect] ? [`${counts[effect].toLocaleString("en")} ${effect}`] : []))
    .join(", ");
}

export function countEffects(changes: Change[]): string {
  const counts = { added: 0, modified: 0, deleted: 0 };
  for (const { effect } of changes) counts[effect]++;
  return describeCounts(counts);
}

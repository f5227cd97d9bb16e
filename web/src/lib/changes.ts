import type { Change } from "../api/types";
import { parentOf } from "./format";

const trimmed = new WeakMap<Change[], Change[]>();

/** Leaves out folders that are added or deleted together with their contents. */
export function withoutImpliedFolders(changes: Change[]): Change[] {
  let kept = trimmed.get(changes);
  if (!kept) {
    const parents = new Set(changes.map((change) => parentOf(change.path)));
    kept = changes.filter(({ kind, effect, path }) => kind !== "dir" || effect === "modified" || !parents.has(path));
    trimmed.set(changes, kept);
  }
  return kept;
}

export function countEffects(changes: Change[]): string {
  const counts = { added: 0, modified: 0, deleted: 0 };
  for (const { effect } of changes) counts[effect]++;
  return Object.entries(counts)
    .flatMap(([effect, count]) => (count ? [`${count.toLocaleString("en")} ${effect}`] : []))
    .join(", ");
}

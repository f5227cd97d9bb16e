// The rows of the tree: the server's listings, merged with the thread's applied and pending changes.

import type { Change, Entry, Kind, Page } from "../api/types";
import { parentOf } from "../lib/format";

export interface Mark {
  path: string;
  kind: Kind;
  changed?: Change["effect"];
  pending?: { effect: Change["effect"]; set: string };
  /** How many marked paths lie below. */
  below: number;
  holdsPending?: boolean;
}

export interface Marks {
  byPath: Map<string, Mark>;
  byFolder: Map<string, Mark[]>;
  /** The first pending path that has nothing marked below it. */
  firstPending?: string;
}

/** Marks the changed and pending paths, and the folders above them. `pending[i]` holds the changes of `sets[i]`. */
export function marksOf(changed: Change[], sets: string[], pending: Change[][]): Marks {
  const marks: Marks = { byPath: new Map(), byFolder: new Map() };
  function at(path: string, kind: Kind): Mark {
    let mark = marks.byPath.get(path);
    if (!mark) {
      mark = { path, kind, below: 0 };
      marks.byPath.set(path, mark);
      const siblings = marks.byFolder.get(parentOf(path));
      if (siblings) siblings.push(mark);
      else marks.byFolder.set(parentOf(path), [mark]);
    }
    return mark;
  }
  function add({ path, kind }: Change, isPending = false): Mark {
    for (let folder = parentOf(path); folder !== "/"; folder = parentOf(folder)) {
      at(folder, "dir").below++;
      at(folder, "dir").holdsPending ||= isPending;
    }
    return at(path, kind);
  }
  for (const change of changed) add(change).changed = change.effect;
  sets.forEach((set, i) =>
    pending[i]?.forEach((change) => (add(change, true).pending = { effect: change.effect, set })),
  );
  marks.firstPending = [...marks.byPath.values()].find((mark) => mark.pending && mark.below === 0)?.path;
  return marks;
}

export interface Listing {
  pages: Page<Entry>[];
  error: Error | null;
}

export interface ItemRow {
  path: string;
  kind: Kind;
  level: number;
  position: number;
  siblings: number;
  open: boolean;
  entry?: Entry;
  mark?: Mark;
}

/** Stands for a page of a folder that has not been fetched. The page is fetched when the row is rendered. */
export interface MoreRow {
  folder: string;
  level: number;
  page: number;
  error: Error | null;
}

export type Row = ItemRow | MoreRow;

type Item = Pick<ItemRow, "path" | "kind" | "entry" | "mark">;

const foldersFirst = (a: Item, b: Item): number =>
  Number(b.kind === "dir") - Number(a.kind === "dir") || (a.path < b.path ? -1 : 1);

/**
 * The listings say what exists. A mark adds a row only for what is pending or was deleted, or lies beyond the fetched
 * pages. So does `open`, the file that the viewer shows.
 */
export function rowsOf(
  listings: Map<string, Listing>,
  marks: Marks,
  open: Pick<Entry, "path" | "kind"> | undefined,
  isOpen: (path: string) => boolean,
): Row[] {
  const rows: Row[] = [];
  function visit(folder: string, level: number, absent: boolean): void {
    const { pages = [], error = null } = absent ? {} : (listings.get(folder) ?? {});
    const more = !absent && (pages.at(-1)?.more ?? true) && { folder, level, page: pages.length, error };
    const last = pages.at(-1)?.items.at(-1);
    const isUnfetched = (item: Item): boolean => Boolean(more) && (!last || foldersFirst(item, last) > 0);

    const items = new Map<string, Item>();
    for (const entry of pages.flatMap((page) => page.items))
      items.set(entry.path, { path: entry.path, kind: entry.kind, entry });
    for (const mark of marks.byFolder.get(folder) ?? []) {
      const { path, kind, changed } = mark;
      const listed = items.get(path);
      if (listed) listed.mark = changed === "deleted" ? { ...mark, changed: undefined } : mark;
      else if (mark.pending || mark.holdsPending || changed === "deleted" || isUnfetched(mark))
        items.set(path, { path, kind, mark });
    }
    const next = open && stepTowards(folder, open);
    if (next && !items.has(next.path) && isUnfetched(next)) items.set(next.path, next);

    if (more && more.page === 0) rows.push(more);
    // Paths from unfetched pages go first, so that they are visible without paging through the folder.
    const early = (item: Item): number => Number(!item.entry && isUnfetched(item));
    [...items.values()]
      .sort((a, b) => early(b) - early(a) || foldersFirst(a, b))
      .forEach((item, i) => {
        const { path, kind, entry, mark } = item;
        const opened = kind === "dir" && isOpen(path);
        rows.push({ ...item, level, open: opened, position: i + 1, siblings: more ? -1 : items.size });
        const isMissing = !isUnfetched(item) || mark?.pending?.effect === "added" || mark?.changed === "deleted";
        if (opened) visit(path, level + 1, !entry && isMissing);
      });
    if (more && more.page > 0) rows.push(more);
  }
  visit("/", 1, false);
  return rows;
}

/** Returns the entry of a folder that is the target or holds it. */
function stepTowards(folder: string, { path, kind }: Item): Item | undefined {
  const start = folder === "/" ? folder : `${folder}/`;
  if (!path.startsWith(start) || path === "/") return;
  const end = path.indexOf("/", start.length);
  return end < 0 ? { path, kind } : { path: path.slice(0, end), kind: "dir" };
}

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
  function add({ path, kind }: Change): Mark {
    for (let folder = parentOf(path); folder !== "/"; folder = parentOf(folder)) at(folder, "dir").below++;
    return at(path, kind);
  }
  for (const change of changed) add(change).changed = change.effect;
  sets.forEach((set, i) => pending[i]?.forEach((change) => (add(change).pending = { effect: change.effect, set })));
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

export function rowsOf(listings: Map<string, Listing>, marks: Marks, isOpen: (path: string) => boolean): Row[] {
  const rows: Row[] = [];
  function visit(folder: string, level: number): void {
    const own = marks.byPath.get(folder);
    const absent = own?.pending?.effect === "added" || (own?.changed === "deleted" && !own.pending);
    const { pages = [], error = null } = absent ? {} : (listings.get(folder) ?? {});
    const more = !absent && (pages.at(-1)?.more ?? true) && { folder, level, page: pages.length, error };

    const items = new Map<string, Item>();
    for (const entry of pages.flatMap((page) => page.items))
      items.set(entry.path, { path: entry.path, kind: entry.kind, entry });
    for (const mark of marks.byFolder.get(folder) ?? []) {
      items.set(mark.path, { path: mark.path, kind: mark.kind, ...items.get(mark.path), mark });
    }

    if (more && more.page === 0) rows.push(more);
    // Marked paths from unfetched pages go first, so that they are visible without paging through the folder.
    const early = (item: Item): number => Number(Boolean(more) && !item.entry);
    [...items.values()]
      .sort((a, b) => early(b) - early(a) || foldersFirst(a, b))
      .forEach((item, i) => {
        const open = item.kind === "dir" && isOpen(item.path);
        rows.push({ ...item, level, open, position: i + 1, siblings: more ? -1 : items.size });
        if (open) visit(item.path, level + 1);
      });
    if (more && more.page > 0) rows.push(more);
  }
  visit("/", 1);
  return rows;
}

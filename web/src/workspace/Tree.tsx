import { FolderOpen } from "lucide-react";
import { use, useCallback, useId, useMemo, useState, type KeyboardEvent, type ReactNode } from "react";
import { ModeContext } from "../api/queries";
import type { Agent, Entry } from "../api/types";
import { parentOf } from "../lib/format";
import { Empty } from "../ui/common";
import { VirtualList } from "../ui/VirtualList";
import { useUnsavedPaths } from "./edit";
import { indexAfterKey } from "./keys";
import { useListings } from "./listings";
import { rowsOf, type ItemRow, type Marks, type Row } from "./rows";
import { Item, labelOf, More } from "./TreeRow";

interface Props {
  mounts: Agent["mounts"];
  marks: Marks;
  selected: string;
  /** The selected file or folder, once it is known to exist. */
  entry: Entry | undefined;
  /** Changes whenever the user asks for a path, which must then be revealed. */
  request: string;
  onOpen: (path: string) => void;
  /** Called with the folder that the user has moved to. */
  onFolder: (folder: string) => void;
}

const keyOf = (row: Row): string => ("folder" in row ? `${row.page} ${row.folder}` : row.path);

export function Tree({ mounts, marks, selected, entry, request, onOpen, onFolder }: Props): ReactNode {
  const id = useId();
  const mode = use(ModeContext);
  // A folder that the user closes stays closed until another path below it is marked or asked for.
  const [toggled, setToggled] = useState(new Map<string, { open: boolean; below: number; request: string }>());
  // The row that the user moved to stays in view until another row is selected or becomes pending.
  const [moved, setMoved] = useState({ to: "", focus: "" });
  const isOpen = useCallback(
    (path: string) => {
      const below = marks.byPath.get(path)?.below ?? 0;
      const choice = toggled.get(path);
      const isOnTheWay = `${selected}/`.startsWith(`${path}/`);
      if (choice && (choice.open || (below <= choice.below && !(isOnTheWay && choice.request !== request))))
        return choice.open;
      return below > 0 || isOnTheWay || mounts.some((mount) => mount.path === path);
    },
    [marks, toggled, selected, request, mounts],
  );
  const [listings, want] = useListings(isOpen);
  const rows = useMemo(() => rowsOf(listings, marks, entry, isOpen), [listings, marks, entry, isOpen]);
  const unsaved = useUnsavedPaths();
  // Whichever came last is in view: the first pending path, or the one that the user asked for.
  const [cause, setCause] = useState({ request, pending: marks.firstPending, target: marks.firstPending });
  if (cause.request !== request || cause.pending !== marks.firstPending) {
    const target = cause.pending === marks.firstPending ? undefined : marks.firstPending;
    setCause({ request, pending: marks.firstPending, target });
  }
  const focus = `${request} ${cause.target ?? ""}`;
  const active = moved.focus === focus ? moved.to : (cause.target ?? selected);
  // Once the user has scrolled, the agent's writes no longer move the tree.
  const [scrolledAt, setScrolledAt] = useState<string>();
  const index = useMemo(() => rows.findIndex((row) => keyOf(row) === active), [rows, active]);

  function moveTo(row: Row | undefined): void {
    if (!row) return;
    setMoved({ to: keyOf(row), focus });
    setScrolledAt(undefined);
    if ("path" in row) onFolder(row.kind === "dir" ? row.path : parentOf(row.path));
  }

  function activate(row: ItemRow): void {
    moveTo(row);
    if (row.kind === "dir")
      setToggled(new Map(toggled).set(row.path, { open: !row.open, below: row.mark?.below ?? 0, request }));
    else onOpen(row.path);
  }

  function onKeyDown(event: KeyboardEvent): void {
    const row = rows[index];
    const item = row && "path" in row ? row : undefined;
    if (item && (event.key === "Enter" || event.key === " ")) {
      event.preventDefault();
      activate(item);
    } else if (item?.kind === "dir" && event.key === "ArrowRight") {
      if (item.open) moveTo(rows[index + 1]);
      else activate(item);
    } else if (item && event.key === "ArrowLeft") {
      if (item.open) activate(item);
      else moveTo(rows.find((other) => keyOf(other) === parentOf(item.path)));
    } else {
      moveTo(rows[indexAfterKey(event, index, rows.length)]);
    }
  }

  if (rows.length === 0) {
    return (
      <Empty icon={FolderOpen} title="The workspace is empty">
        Files appear here as the agent writes them, including those that are waiting for your approval.
      </Empty>
    );
  }
  return (
    <VirtualList
      className="tree"
      role="tree"
      aria-label="Files"
      aria-activedescendant={index >= 0 ? `${id}-${index}` : undefined}
      items={rows}
      rowHeight={28}
      keyOf={keyOf}
      reveal={scrolledAt === focus ? -1 : index}
      anchored
      onUserScroll={() => setScrolledAt(focus)}
      onKeyDown={onKeyDown}
    >
      {(row, i) => (
        <div
          id={`${id}-${i}`}
          role="treeitem"
          aria-level={row.level}
          data-active={i === index}
          style={{ paddingLeft: row.level * 16 - 10 }}
          {...("path" in row
            ? {
                className: `row ${row.mark?.pending ? "ghost" : ""} ${(row.mark?.pending?.effect ?? row.mark?.changed) === "deleted" ? "gone" : ""}`,
                "aria-label": labelOf(row, unsaved.includes(row.path), mode),
                "aria-expanded": row.kind === "dir" ? row.open : undefined,
                "aria-selected": row.path === selected,
                "aria-posinset": row.position,
                "aria-setsize": row.siblings,
                onClick: () => activate(row),
              }
            : { className: "row aside" })}
        >
          {"path" in row ? (
            <Item
              row={row}
              unsaved={unsaved.includes(row.path)}
              mount={mounts.find(({ path }) => path === row.path)?.kind}
            />
          ) : (
            <More row={row} want={want} />
          )}
        </div>
      )}
    </VirtualList>
  );
}

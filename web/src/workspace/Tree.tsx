import { useQueries, type UseQueryResult } from "@tanstack/react-query";
import { ChevronRight, File, FileSymlink, Folder, FolderOpen, Hand, Lock } from "lucide-react";
import { useCallback, useEffect, useId, useMemo, useState, type KeyboardEvent, type ReactNode } from "react";
import { scoped, useScope } from "../api/queries";
import type { Agent, Entry, Page } from "../api/types";
import { baseName, parentOf } from "../lib/format";
import { navigate } from "../lib/location";
import { Badge, Effect, Empty, Spinner } from "../ui/common";
import { Line, plain } from "../ui/Text";
import { VirtualList } from "../ui/VirtualList";
import { indexAfterKey } from "./keys";
import { rowsOf, type ItemRow, type Listing, type Marks, type MoreRow, type Row } from "./rows";

const pageSize = 1000;

/** Returns each folder's fetched pages, and a function that fetches another. Only open folders are refreshed. */
function useListings(
  isOpen: (folder: string) => boolean,
): [Map<string, Listing>, (folder: string, page: number) => void] {
  const scope = useScope();
  const [wanted, setWanted] = useState<[folder: string, page: number][]>([]);
  const combine = useCallback(
    (results: UseQueryResult<Page<Entry>>[]) => {
      const listings = new Map<string, Listing>();
      results.forEach(({ data, error }, i) => {
        const [folder = ""] = wanted[i] ?? [];
        const pages = listings.get(folder)?.pages ?? [];
        listings.set(folder, { pages: data ? [...pages, data] : pages, error });
      });
      return listings;
    },
    [wanted],
  );
  const shows = (folder: string): boolean => folder === "/" || (isOpen(folder) && shows(parentOf(folder)));
  const queries = wanted.map(([path, page]) => ({
    ...scoped<Page<Entry>>(scope, "tree", { path, offset: page * pageSize, limit: pageSize }),
    enabled: shows(path),
  }));
  const want = useCallback((folder: string, page: number) => {
    setWanted((all) => (all.some(([f, p]) => f === folder && p === page) ? all : [...all, [folder, page]]));
  }, []);
  return [useQueries({ queries, combine }), want];
}

interface Props {
  mounts: Agent["mounts"];
  marks: Marks;
  selected: string;
  /** Called with the folder that the user has moved to. */
  onFolder: (folder: string) => void;
}

const keyOf = (row: Row): string => ("folder" in row ? `${row.page} ${row.folder}` : row.path);

export function Tree({ mounts, marks, selected, onFolder }: Props): ReactNode {
  const id = useId();
  // A folder that the user closes stays closed until another path below it is marked.
  const [toggled, setToggled] = useState(new Map<string, { open: boolean; below: number }>());
  // The row that the user moved to stays in view until another row is selected or becomes pending.
  const [moved, setMoved] = useState({ to: "", focus: "" });
  const isOpen = useCallback(
    (path: string) => {
      const below = marks.byPath.get(path)?.below ?? 0;
      const choice = toggled.get(path);
      if (choice && (choice.open || below <= choice.below)) return choice.open;
      return below > 0 || selected.startsWith(`${path}/`) || mounts.some((mount) => mount.path === path);
    },
    [marks, toggled, selected, mounts],
  );
  const [listings, want] = useListings(isOpen);
  const rows = useMemo(() => rowsOf(listings, marks, isOpen), [listings, marks, isOpen]);
  const focus = marks.firstPending ?? selected;
  const active = moved.focus === focus ? moved.to : focus;
  const index = useMemo(() => rows.findIndex((row) => keyOf(row) === active), [rows, active]);

  function moveTo(row: Row | undefined): void {
    if (!row) return;
    setMoved({ to: keyOf(row), focus });
    if ("path" in row) onFolder(row.kind === "dir" ? row.path : parentOf(row.path));
  }

  function activate(row: ItemRow): void {
    moveTo(row);
    if (row.kind === "dir")
      setToggled(new Map(toggled).set(row.path, { open: !row.open, below: row.mark?.below ?? 0 }));
    else navigate({ path: row.path }, "replace");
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
      reveal={index}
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
                "aria-label": labelOf(row),
                "aria-expanded": row.kind === "dir" ? row.open : undefined,
                "aria-selected": row.path === selected,
                "aria-posinset": row.position,
                "aria-setsize": row.siblings,
                onClick: () => activate(row),
              }
            : { className: "row aside" })}
        >
          {"path" in row ? (
            <Item row={row} mount={mounts.find(({ path }) => path === row.path)?.kind} />
          ) : (
            <More row={row} want={want} />
          )}
        </div>
      )}
    </VirtualList>
  );
}

function restrictionOf({ entry }: ItemRow): "read-only" | "needs approval" | undefined {
  if (entry?.write.mode === "deny") return "read-only";
  return entry?.write.mode === "interrupt" || entry?.read.mode === "interrupt" ? "needs approval" : undefined;
}

function labelOf(row: ItemRow): string {
  const { pending, changed } = row.mark ?? {};
  const state = pending
    ? `pending ${{ added: "creation", modified: "change", deleted: "deletion" }[pending.effect]}`
    : changed;
  return [plain(baseName(row.path)), state, restrictionOf(row)].filter(Boolean).join(", ");
}

function Item({ row, mount }: { row: ItemRow; mount: string | undefined }): ReactNode {
  const { kind, open, mark, entry } = row;
  const restriction = restrictionOf(row);
  const rule = entry?.write.mode === "allow" ? entry.read.rule : entry?.write.rule;
  return (
    <>
      <ChevronRight className="chevron" data-hidden={kind !== "dir"} />
      {kind === "dir" ? open ? <FolderOpen /> : <Folder /> : kind === "file" ? <File /> : <FileSymlink />}
      <span className="name clip">
        <Line>{baseName(row.path)}</Line>
      </span>
      {mount && <span className="aside">{mount}</span>}
      <span className="spacer" />
      {restriction && !mark?.pending && (
        <span className="restriction" title={rule}>
          {restriction === "needs approval" ? <Hand /> : <Lock />} {kind === "dir" && restriction}
        </span>
      )}
      {mark?.pending ? (
        <Badge tone="ask">pending</Badge>
      ) : (
        mark?.changed && kind !== "dir" && <Effect effect={mark.changed} />
      )}
    </>
  );
}

function More({
  row: { folder, page, error },
  want,
}: {
  row: MoreRow;
  want: (folder: string, page: number) => void;
}): ReactNode {
  useEffect(() => want(folder, page), [want, folder, page]);
  return error ? (
    <span className="clip">{error.message}</span>
  ) : (
    <>
      <Spinner /> Loading
    </>
  );
}

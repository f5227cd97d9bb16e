import { ChevronRight, File, FileSymlink, Folder, FolderOpen, Hand, Lock } from "lucide-react";
import { use, useEffect, type ReactNode } from "react";
import { wordsFor } from "../api/errors";
import { ModeContext } from "../api/queries";
import type { ThreadMode } from "../api/types";
import { baseName } from "../lib/format";
import { Badge, Effect, Spinner } from "../ui/common";
import { Line, plain } from "../ui/Text";
import type { ItemRow, MoreRow } from "./rows";

function restrictionOf({ entry }: ItemRow, mode: ThreadMode | undefined): "read-only" | "needs approval" | undefined {
  if (entry?.write.mode === "deny") return "read-only";
  const accepted = mode === "accept-edits" && entry?.accept_edits;
  return (entry?.write.mode === "interrupt" && !accepted) || entry?.read.mode === "interrupt"
    ? "needs approval"
    : undefined;
}

export function labelOf(row: ItemRow, unsaved: boolean, mode: ThreadMode | undefined): string {
  const { pending, changed } = row.mark ?? {};
  const state = pending
    ? `pending ${{ added: "creation", modified: "change", deleted: "deletion" }[pending.effect]}`
    : changed;
  return [plain(baseName(row.path)), state, unsaved && "unsaved", restrictionOf(row, mode)].filter(Boolean).join(", ");
}

export function Item({
  row,
  mount,
  unsaved,
}: {
  row: ItemRow;
  unsaved: boolean;
  mount: string | undefined;
}): ReactNode {
  const { kind, open, mark, entry } = row;
  const restriction = restrictionOf(row, use(ModeContext));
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
      {unsaved && <Badge tone="ask">unsaved</Badge>}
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

export function More({
  row: { folder, page, error },
  want,
}: {
  row: MoreRow;
  want: (folder: string, page: number) => void;
}): ReactNode {
  useEffect(() => want(folder, page), [want, folder, page]);
  return error ? (
    <span className="clip">{wordsFor(error)}</span>
  ) : (
    <>
      <Spinner /> Loading
    </>
  );
}

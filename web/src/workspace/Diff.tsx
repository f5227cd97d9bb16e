import { Columns2, Rows2 } from "lucide-react";
import { useMemo, type KeyboardEvent, type ReactNode } from "react";
import { useScoped } from "../api/queries";
import type { FileDiff } from "../api/types";
import { countLines, parseDiff, sideBySide, type DiffLine } from "../lib/diff";
import { plural } from "../lib/format";
import { usePreference } from "../lib/kept";
import { Await, IconButton } from "../ui/common";
import { Markdown } from "../ui/Markdown";
import { plain } from "../ui/Text";
import { VirtualList } from "../ui/VirtualList";
import { DiffLines } from "./DiffLines";

interface Props {
  /** A change set. If it is "", the diff covers the whole thread. */
  set: string;
  path: string;
  /** With a hash or "index", the diff is of what git gets there. */
  commit?: string;
  /** The path that a renamed file had. */
  from?: string;
  /** More controls for the diff's footer. */
  children?: ReactNode;
}

/** One file's diff in a change set. */
export function Diff({ set, from, ...props }: Props): ReactNode {
  const { path, commit } = props;
  const query = useScoped<FileDiff>("diff", { set, path, ...(commit && { commit }), ...(from && { from }) });
  return <Await query={query}>{({ diff }) => <DiffText diff={diff} {...props} />}</Await>;
}

/** A unified diff of one file, shown as it is or side by side. */
export function DiffText({ diff, path, commit, children }: FileDiff & Omit<Props, "set" | "from">): ReactNode {
  const [prefersSplit = false, setSplit] = usePreference<boolean>("side by side");
  const lines = useMemo(() => parseDiff(diff), [diff]);
  const { added, deleted, cut, partial } = useMemo(() => countLines(lines), [lines]);
  // A file that is only added or only deleted would leave one side empty.
  const hasSides = lines.some((line) => line.before) && lines.some((line) => line.after);
  const split = prefersSplit && hasSides;
  const rows = useMemo<(DiffLine | undefined)[][]>(
    () => (split ? sideBySide(lines) : lines.map((line) => [line])),
    [lines, split],
  );
  const first = lines.find((line) => line.before ?? line.after);
  return (
    <div className="diff">
      <VirtualList
        key={`${path} ${String(split)}`}
        role="group"
        aria-label={`Diff of ${plain(path)}`}
        items={rows}
        rowHeight={20}
        onKeyDown={moveByArrow}
      >
        {(row) => <DiffLines lines={row} path={path} commit={commit} first={first} />}
      </VirtualList>
      <div className="diff-size">
        <span>
          {first && `${plural(added, "line")} added, ${deleted.toLocaleString("en")} deleted`}
          {partial ? " in the part that was compared" : cut && ", not all shown"}
        </span>
        {children}
        {hasSides && (
          <IconButton
            icon={split ? Rows2 : Columns2}
            label={split ? "Show unified" : "Show side by side"}
            onClick={() => setSplit(!split)}
          />
        )}
      </div>
    </div>
  );
}

/** Only the first line's comment button is a tab stop. The arrow keys reach the others. */
function moveByArrow(event: KeyboardEvent<HTMLElement>): void {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const buttons = [...event.currentTarget.querySelectorAll<HTMLElement>(".add-comment")];
  const at = buttons.indexOf(event.target as HTMLElement);
  if (!step || at < 0) return;
  event.preventDefault();
  buttons[at + step]?.focus();
}

/** A rendered preview of a new Markdown file in a pending change set. */
export function ProposedDocument({ set, path }: { set: string; path: string }): ReactNode {
  const query = useScoped<FileDiff>("diff", { set, path });
  return (
    <Await query={query}>
      {({ diff }) => {
        const added = parseDiff(diff).filter((line) => line.kind === "added");
        // Diff explains why there are no lines, or which are left out.
        if (added.length === 0 || /^\\ .* is cut/m.test(diff)) return <Diff set={set} path={path} />;
        return (
          <div className="document" tabIndex={0}>
            <Markdown path={path}>{added.map((line) => line.text).join("\n")}</Markdown>
          </div>
        );
      }}
    </Await>
  );
}

import { useMemo, type ReactNode } from "react";
import { useScoped } from "../api/queries";
import { countLines, parseDiff, type DiffLine } from "../lib/diff";
import { extensionOf, plural } from "../lib/format";
import { Code } from "../ui/Code";
import { Markdown } from "../ui/Markdown";
import { Await } from "../ui/common";
import { plain, Text } from "../ui/Text";
import { VirtualList } from "../ui/VirtualList";

/**
 * One file's diff in a pending change set. If `set` is "", the diff covers the whole thread.
 * With `commit`, which is a hash or "index", the diff is of what git gets there.
 */
export function Diff({ set, path, commit }: { set: string; path: string; commit?: string }): ReactNode {
  const query = useScoped<{ diff: string }>("diff", { set, path, ...(commit && { commit }) });
  return <Await query={query}>{({ diff }) => <DiffText diff={diff} path={path} />}</Await>;
}

/** A unified diff of one file. */
export function DiffText({ diff, path }: { diff: string; path: string }): ReactNode {
  const lines = useMemo(() => parseDiff(diff), [diff]);
  const { added, deleted, cut, partial } = useMemo(() => countLines(lines), [lines]);
  return (
    <div className="diff">
      <VirtualList key={path} role="group" aria-label={`Diff of ${plain(path)}`} items={lines} rowHeight={20}>
        {(line) => <Row line={line} extension={extensionOf(path)} />}
      </VirtualList>
      <p className="diff-size">
        {plural(added, "line")} added, {deleted.toLocaleString("en")} deleted
        {partial ? " in the part that was compared" : cut && ", not all shown"}
      </p>
    </div>
  );
}

/** A rendered preview of a new Markdown file in a pending change set. */
export function ProposedDocument({ set, path }: { set: string; path: string }): ReactNode {
  const query = useScoped<{ diff: string }>("diff", { set, path });
  return (
    <Await query={query}>
      {({ diff }) => {
        const added = parseDiff(diff).filter((line) => line.kind === "added");
        // Diff explains why there are no lines, or which are left out.
        if (added.length === 0 || /^\\ .* is cut/m.test(diff)) return <Diff set={set} path={path} />;
        return (
          <div className="document" tabIndex={0}>
            <Markdown>{added.map((line) => line.text).join("\n")}</Markdown>
          </div>
        );
      }}
    </Await>
  );
}

const signs = { added: "+", deleted: "−", same: "", hunk: "", note: "" };

/** Longer lines are not highlighted. */
const maxHighlightedLength = 500;

function Row({ line, extension }: { line: DiffLine; extension: string }): ReactNode {
  const { kind, text, before, after, changed: [start, end] = [0, 0] } = line;
  const language = (before ?? after) && text.length <= maxHighlightedLength ? extension : "";
  return (
    <div className={`diff-line ${kind}`}>
      <span aria-hidden>{before}</span>
      <span aria-hidden>{after}</span>
      <span>{signs[kind]}</span>
      <code>
        {start > 0 && <Code code={text} language={language} to={start} />}
        {end > start && (
          <mark>
            <Text>{text.slice(start, end)}</Text>
          </mark>
        )}
        <Code code={text} language={language} from={end} />
      </code>
    </div>
  );
}

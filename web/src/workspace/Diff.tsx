import { useMemo, type ReactNode } from "react";
import { useScoped } from "../api/queries";
import { parseDiff, type DiffLine } from "../lib/diff";
import { plural } from "../lib/format";
import { Await } from "../ui/parts";
import { plain, Text } from "../ui/Text";
import { Windowed } from "../ui/Windowed";

/** One file's diff in a pending set or, for "", over the whole thread. */
export function Diff({ set, path }: { set: string; path: string }): ReactNode {
  const query = useScoped<{ diff: string }>("diff", { set, path });
  const lines = useMemo(() => parseDiff(query.data?.diff ?? ""), [query.data]);
  const count = (kind: DiffLine["kind"]): number => lines.filter((line) => line.kind === kind).length;
  return (
    <Await query={query}>
      {() => (
        <div className="diff">
          <Windowed key={path} role="group" aria-label={`Diff of ${plain(path)}`} items={lines} rowHeight={20}>
            {(line) => <Row line={line} />}
          </Windowed>
          <p className="diff-size">
            {plural(count("added"), "line")} added, {count("deleted").toLocaleString("en")} deleted
          </p>
        </div>
      )}
    </Await>
  );
}

const signs = { added: "+", deleted: "−", same: "", hunk: "", note: "" };

function Row({ line: { kind, text, before, after, changed } }: { line: DiffLine }): ReactNode {
  const [start, end] = changed ?? [0, 0];
  return (
    <div className={`diff-line ${kind}`}>
      <span aria-hidden>{before}</span>
      <span aria-hidden>{after}</span>
      <span>{signs[kind]}</span>
      <code>
        <Text>{text.slice(0, start)}</Text>
        {end > start && (
          <mark>
            <Text>{text.slice(start, end)}</Text>
          </mark>
        )}
        <Text>{text.slice(end)}</Text>
      </code>
    </div>
  );
}

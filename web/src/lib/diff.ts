export interface DiffLine {
  kind: "added" | "deleted" | "same" | "hunk" | "note";
  text: string;
  before?: number;
  after?: number;
  /** The range that differs between this line and the added or deleted line paired with it. */
  changed?: [start: number, end: number];
}

/** Reads a unified diff of one file. A line outside any hunk, as for a binary file, becomes a note. */
export function parseDiff(diff: string): DiffLine[] {
  const lines: DiffLine[] = [];
  let before = 0;
  let after = 0;
  let inHunk = false;
  for (const line of diff.replace(/\n$/, "").split("\n")) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const text = line.slice(1);
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      if (inHunk || after > 1) lines.push({ kind: "hunk", text: line });
      inHunk = true;
    } else if (!inHunk) {
      if (!/^(---|\+\+\+) /.test(line)) lines.push({ kind: "note", text: line });
    } else if (line.startsWith("+")) lines.push({ kind: "added", text, after: after++ });
    else if (line.startsWith("-")) lines.push({ kind: "deleted", text, before: before++ });
    else if (line.startsWith("\\")) lines.push({ kind: "note", text: text.trim() });
    else lines.push({ kind: "same", text, before: before++, after: after++ });
  }
  markReplacements(lines);
  return lines;
}

/** Says how many lines a diff adds and deletes. A diff that is cut gives the counts in its last line. */
export function countLines(lines: DiffLine[]): { added: number; deleted: number; cut: boolean; partial: boolean } {
  const last = lines.at(-1);
  const totals =
    last?.kind === "note" && /^The diff is cut here.*?(So far)?: (\d+) added, (\d+) deleted\.$/.exec(last.text);
  if (totals) return { added: Number(totals[2]), deleted: Number(totals[3]), cut: true, partial: Boolean(totals[1]) };
  const count = (kind: DiffLine["kind"]): number => lines.filter((line) => line.kind === kind).length;
  return { added: count("added"), deleted: count("deleted"), cut: false, partial: false };
}

/** Pairs each block of deleted lines with the same number of added lines after it. */
function markReplacements(lines: DiffLine[]): void {
  const endOfRun = (from: number, kind: DiffLine["kind"]): number => {
    while (lines[from]?.kind === kind) from++;
    return from;
  };
  for (let start = 0; start < lines.length;) {
    const middle = endOfRun(start, "deleted");
    const end = endOfRun(middle, "added");
    if (middle - start === end - middle) {
      lines.slice(start, middle).forEach((line, i) => markPair(line, lines[middle + i] ?? line));
    }
    start = Math.max(end, start + 1);
  }
}

function markPair(a: DiffLine, b: DiffLine): void {
  // Whole words are compared, so that a mark never splits a word or a character.
  const words = (line: DiffLine): string[] => line.text.match(/[\p{L}\p{N}\p{M}_]+|[^]/gu) ?? [];
  const [x, y] = [words(a), words(b)];
  const shorter = Math.min(x.length, y.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && x[head] === y[head]) head++;
  while (head + tail < shorter && x.at(-1 - tail) === y.at(-1 - tail)) tail++;
  if (head + tail === 0) return;
  const start = x.slice(0, head).join("").length;
  const rest = x.slice(x.length - tail).join("").length;
  a.changed = [start, a.text.length - rest];
  b.changed = [start, b.text.length - rest];
}

/** A row of a side-by-side diff. A line that is on both sides, or on neither, such as a note, is in both. */
export type DiffRow = [before: DiffLine | undefined, after: DiffLine | undefined];

/** Puts each block of deleted lines beside the added lines that follow it. */
export function sideBySide(lines: DiffLine[]): DiffRow[] {
  const rows: DiffRow[] = [];
  let unpaired = 0; // the first row that may still lack its added line
  for (const line of lines) {
    const open = rows[unpaired];
    if (line.kind === "deleted") rows.push([line, undefined]);
    else if (line.kind === "added" && open) rows[unpaired++] = [open[0], line];
    else unpaired = rows.push([line.kind === "added" ? undefined : line, line]);
  }
  return rows;
}

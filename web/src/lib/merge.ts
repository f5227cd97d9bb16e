// This module is loaded on first use.

import { diff3Merge } from "node-diff3";

/** Comparing more lines than this could freeze the page, so they become one overlap. */
const maxLines = 5000;

const linesOf = (text: string): string[] => text.split(/(?<=\n)/);

/** Combines two edits of one text. Where they overlap, both are kept, between markers like git's. */
export function merge(base: string, yours: string, theirs: string): string {
  const [a, o, b] = [linesOf(yours), linesOf(base), linesOf(theirs)];
  const shortest = Math.min(a.length, o.length, b.length);
  const same = (i: number): boolean => a.at(i) === o.at(i) && b.at(i) === o.at(i);
  let head = 0;
  let tail = 0;
  while (head < shortest && same(head)) head++;
  while (head + tail < shortest && same(-1 - tail)) tail++;
  const middle = (lines: string[]): string[] => lines.slice(head, lines.length - tail);

  const regions =
    Math.max(a.length, o.length, b.length) - head - tail > maxLines
      ? [{ ok: undefined, conflict: { a: middle(a), b: middle(b) } }]
      : diff3Merge(middle(a), middle(o), middle(b));
  const end = yours.includes("\r\n") ? "\r\n" : "\n";
  const side = (lines: string[]): string => lines.join("").replace(/[^\n]$/, `$&${end}`);
  const parts = regions.map(({ ok = [], conflict }) =>
    conflict
      ? `<<<<<<< yours${end}${side(conflict.a)}=======${end}${side(conflict.b)}>>>>>>> theirs${end}`
      : ok.join(""),
  );
  return o
    .slice(0, head)
    .concat(parts, o.slice(o.length - tail))
    .join("");
}

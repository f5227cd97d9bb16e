// What a reviewer marks in a diff: comments on lines, and the files that they have viewed.

import { createContext } from "react";

export interface Place {
  path: string;
  /** A commit's hash or "index", if the line is in what git gets. */
  commit?: string;
  /** Whether `line` counts in the old version, because the change deletes it. */
  deleted: boolean;
  line: number;
}

export interface Comment extends Place {
  /** The line's text. */
  code: string;
  text: string;
}

export interface Marks {
  comments: Comment[];
  viewed: string[];
}

/** Diffs offer marks only inside this context. Comments are offered only where they could be sent. */
export const MarksContext = createContext<
  (Marks & { mayComment: boolean; mark: (change: Partial<Marks>) => void }) | null
>(null);

export const isAt = (a: Place, b: Place): boolean =>
  a.line === b.line && a.deleted === b.deleted && a.path === b.path && a.commit === b.commit;

/** Writes comments for the model, each with its place and the line that it is about. */
export function describeComments(comments: Comment[]): string {
  return comments
    .filter(({ text }) => text.trim())
    .sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line)
    .map(({ path, line, deleted, commit, code, text }) => {
      const source = commit && (commit === "index" ? "as staged" : `in commit ${commit.slice(0, 7)}`);
      const notes = [deleted && "deleted line", source].filter(Boolean).join(", ");
      return `${path}:${line}${notes && ` (${notes})`}\n> ${code}\n${text.trim()}`;
    })
    .join("\n\n");
}

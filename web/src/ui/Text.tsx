// Text from models and files, with the characters that could hide or reorder it made visible.

import type { ReactNode } from "react";

/** Controls but for tab and line feed, direction marks, and whatever else takes no room. */
export const unseen = /((?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/gu;
const unseenInLine = /([\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/gu;

const familiar: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

export function nameOf(character: string): string {
  return familiar[character] ?? `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`;
}

function reveal(text: string, pattern: RegExp): ReactNode {
  return text.split(pattern).map((piece, i) =>
    i % 2 === 0 ? (
      piece
    ) : (
      <span key={i} className="unseen">
        {nameOf(piece)}
      </span>
    ),
  );
}

/** Text that may have several lines. */
export const Text = ({ children }: { children: string }): ReactNode => reveal(children, unseen);

/** A path or a name, in which even a line break is worth showing. */
export const Line = ({ children }: { children: string }): ReactNode => reveal(children, unseenInLine);

/** Line, for an attribute. */
export const plain = (text: string): string => text.replace(unseenInLine, (character) => `<${nameOf(character)}>`);

export function Block({ children, className = "" }: { children: string; className?: string }): ReactNode {
  return (
    <pre className={`block ${className}`} tabIndex={0}>
      <Text>{children}</Text>
    </pre>
  );
}

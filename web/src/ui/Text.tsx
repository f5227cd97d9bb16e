// Renders text from models and files. Characters that could hide or reorder text are made visible.

import type { ReactNode } from "react";

/** Matches control characters except tab and line feed, direction marks, and other zero-width characters. */
export const invisible = /((?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/gu;
/** Also matches the characters that the server sends for the bytes of a name that is not UTF-8. */
const invisibleInLine = /([\u{10FF80}-\u{10FFFF}\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/gu;

const escapes: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

export function nameOf(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const hex = code.toString(16).toUpperCase();
  return escapes[character] ?? (code >= 0x10ff80 ? `\\x${hex.slice(-2)}` : `U+${hex.padStart(4, "0")}`);
}

function reveal(text: string, pattern: RegExp): ReactNode {
  return text.split(pattern).map((piece, i) =>
    i % 2 === 0 ? (
      piece
    ) : (
      <span key={i} className="invisible">
        {nameOf(piece)}
      </span>
    ),
  );
}

/** Text that may have several lines. */
export const Text = ({ children }: { children: string }): ReactNode => reveal(children, invisible);

/** A path or a name. Line breaks and tabs are made visible too. */
export const Line = ({ children }: { children: string }): ReactNode => reveal(children, invisibleInLine);

/** Like Line, but returns a string for use in an attribute. */
export const plain = (text: string): string => text.replace(invisibleInLine, (character) => `<${nameOf(character)}>`);

export function Block({ children, className = "" }: { children: string; className?: string }): ReactNode {
  return (
    <pre className={`block ${className}`} tabIndex={0}>
      <Text>{children}</Text>
    </pre>
  );
}

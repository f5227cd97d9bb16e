import { lazy, Suspense, type ReactNode } from "react";
import { Boundary } from "./common";
import { Text } from "./Text";

export interface CodeProps {
  code: string;
  /** A language's name or a file's extension. */
  language: string;
  /** The part of the code to show, if not all. */
  from?: number;
  to?: number;
}

const Highlighted = lazy(() => import("./Highlighted"));

/** These languages gain too little from highlighting to justify loading a parser. */
const prose = ["", "md", "markdown", "txt"];

/** Highlighted code. It stays plain while the highlighter loads, or if loading fails. */
export function Code(props: CodeProps): ReactNode {
  const plain = <Text>{props.code.slice(props.from, props.to)}</Text>;
  if (prose.includes(props.language)) return plain;
  return (
    <Boundary fallback={plain}>
      <Suspense fallback={plain}>
        <Highlighted {...props} />
      </Suspense>
    </Boundary>
  );
}

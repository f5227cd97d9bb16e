import { lazy, Suspense, type ReactNode } from "react";
import { Boundary } from "./parts";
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

/** Prose gains too little from colour to fetch a parser for. */
const prose = ["", "md", "markdown", "txt"];

/** Code in colour. It is plain until the highlighter has loaded, and if that fails. */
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

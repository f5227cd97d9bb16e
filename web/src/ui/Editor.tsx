import { lazy, Suspense, type ReactNode } from "react";
import { Boundary, Loading } from "./common";

export interface EditorProps {
  label: string;
  /** The initial text. A new value replaces only what differs, so the cursor and the scroll position stay. */
  initial: string;
  language: string;
  /** Without this callback, the editor is read-only. */
  onChange?: (text: string) => void;
  /** Another version of the text, whose differences are shown. */
  original?: string;
  autoFocus?: boolean;
}

const CodeMirror = lazy(() => import("./CodeMirror"));

/** Shows or edits text. CodeMirror is loaded on first use. */
export function Editor(props: EditorProps): ReactNode {
  return (
    <Boundary>
      <Suspense fallback={<Loading />}>
        <CodeMirror {...props} />
      </Suspense>
    </Boundary>
  );
}

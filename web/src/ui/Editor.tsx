import { lazy, Suspense, type ReactNode } from "react";
import { Boundary, Loading } from "./parts";

export interface EditorProps {
  label: string;
  /** The text to begin with. A new value starts over. */
  initial: string;
  language: string;
  /** Without it, the text cannot be changed. */
  onChange?: (text: string) => void;
  autoFocus?: boolean;
}

const CodeMirror = lazy(() => import("./CodeMirror"));

/** Shows or edits text. Its code is fetched when it is first needed. */
export function Editor(props: EditorProps): ReactNode {
  return (
    <Boundary>
      <Suspense fallback={<Loading />}>
        <CodeMirror {...props} />
      </Suspense>
    </Boundary>
  );
}

import { useSyncExternalStore, type ReactNode } from "react";

interface Props {
  title: string;
  /** Whether the user has chosen this pane. */
  chosen: boolean;
  /** The widest window in which it then hides the chat, as in shell.css. */
  upTo: number;
  children: ReactNode;
}

function onResize(notify: () => void): () => void {
  addEventListener("resize", notify);
  return () => removeEventListener("resize", notify);
}

/** While a pane hides the chat, it stands in for the chat's main landmark and top heading. */
export function Pane({ title, chosen, upTo, children }: Props): ReactNode {
  const isMain = useSyncExternalStore(onResize, () => chosen && matchMedia(`(width <= ${upTo}px)`).matches);
  return (
    <div className="pane" role={isMain ? "main" : undefined}>
      {isMain && <h1>{title}</h1>}
      {children}
    </div>
  );
}

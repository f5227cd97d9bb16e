import { ChevronRight } from "lucide-react";
import { createContext, use, useState, type ReactNode } from "react";

/** What the person has opened or closed, which outlasts a row's scrolling out of the document. */
export const UnfoldedContext = createContext(new Map<string, boolean>());

interface Props {
  id: string;
  className: string;
  summary: ReactNode;
  /** Whether it is open until the person says otherwise. */
  open?: boolean;
  children: ReactNode;
}

export function Fold({ id, className, summary, open: usually = false, children }: Props): ReactNode {
  const unfolded = use(UnfoldedContext);
  const [chosen, setChosen] = useState(unfolded.get(id));
  const open = chosen ?? usually;
  return (
    <details className={`fold ${className}`} open={open}>
      <summary
        onClick={(event) => {
          event.preventDefault();
          unfolded.set(id, !open);
          setChosen(!open);
        }}
      >
        <ChevronRight className="chevron" />
        {summary}
      </summary>
      {open && <div className="fold-body">{children}</div>}
    </details>
  );
}

import { ChevronRight } from "lucide-react";
import { createContext, use, useState, type ReactNode } from "react";

/** Remembers which disclosures the user opened or closed, since rows unmount when they scroll out of view. */
export const ExpandedContext = createContext(new Map<string, boolean>());

interface Props {
  id: string;
  className: string;
  summary: ReactNode;
  /** Whether it is open until the user toggles it. */
  open?: boolean;
  children: ReactNode;
}

export function Disclosure({ id, className, summary, open: openByDefault = false, children }: Props): ReactNode {
  const expanded = use(ExpandedContext);
  const [chosen, setChosen] = useState(expanded.get(id));
  const open = chosen ?? openByDefault;
  return (
    <details className={`disclosure ${className}`} open={open}>
      <summary
        onClick={(event) => {
          event.preventDefault();
          expanded.set(id, !open);
          setChosen(!open);
        }}
      >
        <ChevronRight className="chevron" />
        {summary}
      </summary>
      {open && <div className="disclosure-body">{children}</div>}
    </details>
  );
}

import { useQuery } from "@tanstack/react-query";
import { Search } from "lucide-react";
import { useState, type ReactNode } from "react";
import { scoped, useScope } from "../api/queries";
import type { Explanation } from "../api/types";
import { Await, Badge, Notice, toneOf } from "../ui/common";
import { Line } from "../ui/Text";
import { Needs } from "./RuleList";

/** Shows which rules decide a path that the user types. */
export function Explain(): ReactNode {
  const [typed, setTyped] = useState("");
  // A space at either end is rarely meant, and would be the verdict on another file.
  const path = typed.trim();
  const query = useQuery({
    ...scoped<Explanation[]>(useScope(), "explain", { path }),
    enabled: path !== "",
  });
  return (
    <>
      <label className="search">
        <Search />
        <input
          aria-label="Path to explain"
          placeholder="/workspace/.env"
          autoCapitalize="off"
          spellCheck={false}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </label>
      <div className="explanation" aria-live="polite">
        {path && (
          <Await query={query}>
            {(verdicts) => (
              <ul className="table">
                {verdicts.map(({ operation, mode, rule, approvers, accept_edits }) => (
                  <li key={operation} className="verdict">
                    <span>{operation}</span>
                    <Badge tone={toneOf[mode]}>{mode}</Badge>
                    <span>
                      <Line>{rule}</Line>
                      {approvers?.map((quorum, i) => (
                        <Needs key={i} approvers={quorum} />
                      ))}
                      {accept_edits && <span className="aside"> (allowed in accept-edits mode)</span>}
                    </span>
                  </li>
                ))}
              </ul>
            )}
          </Await>
        )}
        {path && path !== typed && (
          <Notice tone="quiet">
            This leaves out the spaces around the path. With them, it would name another file.
          </Notice>
        )}
      </div>
    </>
  );
}

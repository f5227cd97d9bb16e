import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import type { Action } from "../api/types";
import { plural } from "../lib/format";
import { Badge, ExitCode } from "../ui/common";
import { Block, Line } from "../ui/Text";

/** How much of an output is shown unfolded. Programs report failure at the end. */
const tail = { lines: 4, characters: 400 };

/** The facts about a held call that stay in view while its details scroll. */
export function OutcomeBadges({ action: { exit_code: code, dropped_count: dropped } }: { action: Action }): ReactNode {
  return (
    <>
      {code !== null && <ExitCode code={code} />}
      {dropped > 0 && <Badge tone="bad">{plural(dropped, "write")} dropped</Badge>}
    </>
  );
}

/** What a held call printed, and which of its writes the rules denied. */
export function Outcome({ action: { output, dropped, dropped_count: count } }: { action: Action }): ReactNode {
  const whole = output.replaceAll("\r\n", "\n").trimEnd();
  const lines = whole.split("\n");
  const end = lines.slice(-tail.lines).join("\n").slice(-tail.characters);
  return (
    <>
      {whole && (
        <div className="held-output" role="group" aria-label="Output">
          {end !== whole && (
            <details>
              <summary>
                <ChevronRight className="chevron" /> All of the output ({plural(lines.length, "line")})
              </summary>
              <Block className="terminal">{whole}</Block>
            </details>
          )}
          <Block className="terminal">{end}</Block>
        </div>
      )}
      {count > 0 && (
        <div className="dropped" role="group" aria-label="Dropped writes">
          <strong>Denied, and not applied if you approve</strong>
          <ul tabIndex={0}>
            {dropped.map(({ path = "", rule }) => (
              <li key={path}>
                <code>
                  <Line>{path}</Line>
                </code>{" "}
                by <Line>{rule}</Line>
              </li>
            ))}
            {count > dropped.length && <li>and {(count - dropped.length).toLocaleString("en")} more</li>}
          </ul>
        </div>
      )}
    </>
  );
}

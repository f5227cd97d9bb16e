import { Webhook } from "lucide-react";
import type { ReactNode } from "react";
import { reword } from "../api/errors";
import type { Thread } from "../api/thread";
import type { HookRun } from "../api/types";
import { plural } from "../lib/format";
import { openAudit } from "../lib/location";
import { Badge, ExitCode } from "../ui/common";
import { Line, plain } from "../ui/Text";

/** Returns the runs of hooks for a call, or for a reply that ended a turn, each with its own call's id. */
export function hooksFor(thread: Thread, id: string): [string, HookRun][] {
  return Object.entries(thread.hooks)
    .filter(([, run]) => run.for === id)
    .sort(([, a], [, b]) => a.seq - b.seq);
}

/** Sums up what a call's hooks did, unless they only passed. */
export function HookBadge({ runs }: { runs: [string, HookRun][] }): ReactNode {
  if (runs.some(([, run]) => run.exit_code === 2)) return <Badge tone="ask">Hook objected</Badge>;
  if (runs.some(([, run]) => run.exit_code !== 0)) return <Badge tone="ask">Hook failed</Badge>;
  return runs.some(([, run]) => run.changed > 0) && <Badge tone="quiet">Hook wrote</Badge>;
}

export function Hooks({ runs }: { runs: [string, HookRun][] }): ReactNode {
  if (runs.length === 0) return null;
  return (
    <ul className="hooks" aria-label="Hooks">
      {runs.map(([call, { on, command, exit_code: code, error, changed }]) => (
        <li key={call}>
          <Webhook />
          <span>
            <Line>{on}</Line> hook
          </span>
          <code className="clip" title={plain(command)}>
            <Line>{command.slice(0, 200)}</Line>
          </code>
          {changed > 0 && <span>{plural(changed, "path")} changed</span>}
          {code !== null && <ExitCode code={code} />}
          <button className="link" aria-label="Show the hook in audit" onClick={() => openAudit(call)}>
            Audit
          </button>
          {error && (
            <p>
              <Line>{reword(error.split("\n", 1).join())}</Line>
            </p>
          )}
        </li>
      ))}
    </ul>
  );
}

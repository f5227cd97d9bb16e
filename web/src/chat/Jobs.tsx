import { useMutation } from "@tanstack/react-query";
import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { stopJob } from "../api/actions";
import { useOwned, useScope } from "../api/queries";
import type { Job } from "../api/types";
import { Badge, ExitCode, Failure } from "../ui/common";
import { Line, plain } from "../ui/Text";

/** The thread's background jobs. The list collapses when the caller needs the space. */
export function Jobs({ jobs, collapsed }: { jobs: Job[]; collapsed: boolean }): ReactNode {
  if (jobs.length === 0) return null;
  const running = jobs.filter((job) => job.state === "running").length;
  const counts = [running > 0 && `${running} running`, running < jobs.length && `${jobs.length - running} ended`];
  return (
    <details className="plan jobs" aria-label="Background jobs" open={!collapsed}>
      <summary>
        <ChevronRight className="chevron" />
        <strong>Jobs</strong>
        <span className="clip">{running > 0 && "They end when the server stops"}</span>
        <output>{counts.filter(Boolean).join(", ")}</output>
      </summary>
      <ul tabIndex={0}>
        {jobs.map((job) => (
          <JobRow key={job.id} job={job} />
        ))}
      </ul>
    </details>
  );
}

function JobRow({ job: { id, command, state, exit_code: code } }: { job: Job }): ReactNode {
  const scope = useScope();
  const owned = useOwned();
  const stopping = useMutation({ mutationFn: () => stopJob(scope, id) });
  return (
    <li>
      <span className="aside">{id}</span>
      <code className="clip" title={plain(command)}>
        <Line>{command.slice(0, 200)}</Line>
      </code>
      {code !== undefined && <ExitCode code={code} />}
      {state === "stopped" && <Badge tone="quiet">Stopped</Badge>}
      {state === "running" && owned && (
        <button
          aria-label={`Stop ${id}`}
          disabled={stopping.isPending || stopping.isSuccess}
          onClick={() => stopping.mutate()}
        >
          Stop
        </button>
      )}
      <Failure error={stopping.error} />
    </li>
  );
}

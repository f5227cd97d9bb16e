import { useMutation } from "@tanstack/react-query";
import { Download, ShieldCheck } from "lucide-react";
import { useState, type ReactNode } from "react";
import { download, route } from "../api/client";
import { useScope, useScoped } from "../api/queries";
import type { AuditReport } from "../api/types";
import { plural } from "../lib/format";
import { Failure, Notice } from "../ui/common";

/** Says where a log is damaged, and what still holds. */
function damageOf({ problems = [], omitted = 0, records }: AuditReport): string {
  const own = problems.filter((problem) => problem.thread_id).map((problem) => problem.seq);
  const first = Math.min(...own);
  const holds =
    own.length === 0
      ? `This thread's ${plural(records, "record")} still follow from one another, but the seals no longer prove that none was removed or rewritten.`
      : first > 1 && !problems.some(({ message }) => message.includes("rewritten"))
        ? `The chain holds up to record ${first - 1}. Do not rely on what follows it.`
        : "None of this thread's records can be relied on.";
  return [
    "The audit log is damaged.",
    ...problems
      .slice(0, 5)
      .map(({ thread_id, seq, message }) => `${thread_id ? "Record" : "Seal"} ${seq}: ${message}.`),
    problems.length > 5 && `There are ${problems.length - 5 + omitted} more problems.`,
    holds,
  ]
    .filter(Boolean)
    .join("\n");
}

/** Whether the thread's hash chain is intact, and the ways to export records. */
export function AuditChain({ wholeLog }: { wholeLog: boolean }): ReactNode {
  const { thread } = useScope();
  const { data, error, refetch } = useScoped<AuditReport>("audit/verify");
  const [open, setOpen] = useState(false);
  const exporting = useMutation({
    mutationFn: (thread: string) =>
      download(route("audit/export", { thread }), thread ? "thread-records.jsonl" : "paddock-audit.jsonl"),
    onSuccess: () => setOpen(false),
  });
  return (
    <>
      <div className="toolbar">
        {data && !data.problems && !error ? (
          <span className="chain" title={data.head && `Last seal: ${data.head}`}>
            <ShieldCheck /> <strong>Chain intact</strong>
            <span className="aside clip">
              {data.unsealed > 0 ? `${plural(data.unsealed, "record")} not sealed yet` : "and sealed"}
            </span>
          </span>
        ) : (
          <span className="aside">{error ? "Not verified" : data ? "Chain broken" : "Verifying the chain"}</span>
        )}
        <button aria-expanded={open} onClick={() => setOpen(!open)}>
          <Download /> Export
        </button>
      </div>
      {open && (
        <ul className="table exports" aria-label="Exports">
          <li className="pair">
            <span className="aside">JSON Lines to read or search. They cannot be verified on their own.</span>
            <button onClick={() => exporting.mutate(thread)}>This thread's records</button>
          </li>
          <li className="pair">
            <span className="aside">
              Every thread and the seals, for <code>paddock audit verify</code>.{" "}
              {!wholeLog && "It holds other users' threads, so ask whoever runs the server."}
            </span>
            <button disabled={!wholeLog} onClick={() => exporting.mutate("")}>
              The verifiable log
            </button>
          </li>
        </ul>
      )}
      <Failure error={exporting.error} />
      <Failure error={error} retry={refetch} />
      {data?.problems && <Notice tone="bad">{damageOf(data)}</Notice>}
    </>
  );
}

import { useMutation, useQuery } from "@tanstack/react-query";
import { Download, ScrollText, Search, ShieldAlert, ShieldCheck } from "lucide-react";
import { memo, useState, type ReactNode } from "react";
import { download, get, route } from "../api/client";
import { useScope, useScoped } from "../api/queries";
import type { AuditRecord, AuditReport, Page } from "../api/types";
import { Disclosure, ExpandedContext } from "../chat/Disclosure";
import { duration, plural, subjectOf } from "../lib/format";
import { useViewState } from "../lib/location";
import { Await, Badge, Empty, Failure, type Tone } from "../ui/common";
import { Block, Line } from "../ui/Text";
import { VirtualList } from "../ui/VirtualList";

const tones: Record<string, Tone> = {
  allow: "quiet",
  deny: "bad",
  interrupt: "ask",
  approve: "good",
  edit: "good",
  reject: "bad",
  respond: "quiet",
};

const emptyState = (
  <Empty icon={ScrollText} title="Nothing has happened yet">
    Every call, pause and decision is recorded here, with the rule that decided it.
  </Empty>
);

export const Audit = memo(function Audit(props: { wholeLog: boolean; running: boolean }): ReactNode {
  return useScope().thread ? <Timeline {...props} /> : emptyState;
});

function Timeline({ wholeLog, running }: { wholeLog: boolean; running: boolean }): ReactNode {
  const scope = useScope();
  const { call } = useViewState();
  const [search, setSearch] = useState("");
  const [decision, setDecision] = useState("");
  const [expanded] = useState(() => new Map<string, boolean>());
  const records = useQuery({
    queryKey: ["scoped", "audit", scope],
    refetchInterval: running && 2000,
    structuralSharing: false,
    queryFn: async ({ signal }) => {
      let all: AuditRecord[] = [];
      for (let more = true; more;) {
        const page = await get<Page<AuditRecord>>(route("audit", { ...scope, after: all.at(-1)?.seq ?? 0 }), signal);
        all = all.concat(page.items);
        more = page.more;
      }
      return all;
    },
  });
  const exporting = useMutation({
    mutationFn: (thread: string) => download(route("audit/export", { thread }), "paddock-audit.jsonl"),
  });

  const words = search.trim().toLowerCase();
  const matches = (record: AuditRecord): boolean =>
    (!decision || record.decision === decision) &&
    (!words ||
      [record.tool, record.rule, record.user, record.subagent, record.detail, JSON.stringify(record.args)]
        .join("\n")
        .toLowerCase()
        .includes(words));

  return (
    <ExpandedContext value={expanded}>
      <div className="toolbar">
        <Chain />
        <button title="This thread's records, as JSON Lines" onClick={() => exporting.mutate(scope.thread)}>
          <Download /> Export
        </button>
        {wholeLog && (
          <button title="Every thread's chain and the seals, to verify elsewhere" onClick={() => exporting.mutate("")}>
            Export all
          </button>
        )}
      </div>
      <div className="toolbar">
        <label className="search">
          <Search />
          <input
            type="search"
            aria-label="Filter the audit"
            placeholder="Tool, path or rule"
            value={search}
            onChange={(event) => setSearch(event.target.value)}
          />
        </label>
        <select aria-label="Decision" value={decision} onChange={(event) => setDecision(event.target.value)}>
          <option value="">Any decision</option>
          {Object.keys(tones).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </div>
      <Failure error={exporting.error} />
      <Await query={records}>
        {(all) => {
          const shown = all.filter(matches).reverse();
          if (shown.length === 0)
            return all.length === 0 ? emptyState : <Empty icon={Search} title="No record matches" />;
          return (
            <VirtualList
              className="timeline"
              role="group"
              aria-label="Audit records"
              items={shown}
              rowHeight={58}
              reveal={shown.findIndex((record) => record.call_id === call)}
              keyOf={(record) => record.seq ?? 0}
            >
              {(record) => <Entry record={record} marked={record.call_id === call} />}
            </VirtualList>
          );
        }}
      </Await>
    </ExpandedContext>
  );
}

function Chain(): ReactNode {
  const { data, error } = useScoped<AuditReport>("audit/verify");
  const problem = data?.problems?.[0];
  if (error || problem) {
    return (
      <span className="chain broken" role="alert">
        <ShieldAlert />
        {problem
          ? `Chain broken at record ${problem.seq}: ${problem.message}`
          : `Not verified: ${error?.message ?? ""}`}
      </span>
    );
  }
  if (!data) return <span className="chain aside">Verifying the chain</span>;
  return (
    <span className="chain" title={data.head && `Last seal: ${data.head}`}>
      <ShieldCheck /> <strong>Chain intact</strong>
      <span className="aside clip">
        {data.unsealed > 0 ? `${plural(data.unsealed, "record")} not sealed yet` : "and sealed"}
      </span>
    </span>
  );
}

const eventLabels = {
  intent: "started",
  call: "",
  pause: "paused",
  review: "reviewed",
  connect: "connection",
  manual: "done",
  delete: "deleted",
};

function Entry({ record, marked }: { record: AuditRecord; marked: boolean }): ReactNode {
  const { time, tool, args, decision, rule, event, user, subagent, exit_code: exit, outcome } = record;
  const tone = tones[decision] ?? "quiet";
  const facts = [
    eventLabels[event] + (event === "review" || event === "manual" ? ` by ${user ?? "a person"}` : ""),
    event === "call" && tone === "good" && "ran",
    subagent && `subagent ${subagent}`,
    rule,
    exit === undefined ? outcome !== "ok" && tone !== "bad" && outcome : `exit ${exit}`,
    event === "call" && duration(record.duration_ms),
  ];
  return (
    <Disclosure
      id={String(record.seq)}
      className={`record ${tone} ${marked ? "marked" : ""}`}
      summary={
        <>
          <time dateTime={time} title={new Date(time).toLocaleString()}>
            {new Date(time).toLocaleTimeString("en-GB")}
          </time>
          <span className="record-call">
            <strong>
              <Line>{tool}</Line>
            </strong>
            <code className="clip">
              <Line>{subjectOf(args).slice(0, 200)}</Line>
            </code>
            <Badge tone={tone}>{decision}</Badge>
          </span>
          <span className="record-facts">
            <Line>{facts.filter(Boolean).join(" · ")}</Line>
          </span>
        </>
      }
    >
      <Block>{JSON.stringify(record, null, 2)}</Block>
    </Disclosure>
  );
}

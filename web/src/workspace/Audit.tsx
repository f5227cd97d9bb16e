import { History, Search } from "lucide-react";
import { memo, useState, type ReactNode } from "react";
import { useScope } from "../api/queries";
import { navigate, useViewState } from "../lib/location";
import { Notice } from "../ui/common";
import { AuditChain } from "./AuditChain";
import { tones } from "./AuditEntry";
import { AuditResults } from "./AuditResults";

export const Audit = memo(function Audit({ wholeLog, running }: { wholeLog: boolean; running: boolean }): ReactNode {
  const { thread } = useScope();
  const { call, changed } = useViewState();
  const [filter, setFilter] = useState({ text: "", decision: "" });
  // A question about a path is about every thread, unless the user says otherwise.
  const [reach, setReach] = useState<string>();
  const everywhere = !thread || (!call && (reach ? reach === "all" : changed !== ""));
  // A link to a call shows that call, whatever the filters were.
  const { text, decision } = call ? { text: "", decision: "" } : filter;

  function refine(change: Partial<typeof filter>): void {
    setFilter({ text, decision, ...change });
    navigate({}, "replace");
  }

  return (
    <>
      {thread && <AuditChain wholeLog={wholeLog} />}
      <div className="toolbar audit-filters" role="search" aria-label="Audit">
        <label className="search">
          <History />
          <input
            type="search"
            aria-label="Who changed this path"
            placeholder="Who changed this path?"
            autoCapitalize="off"
            spellCheck={false}
            value={changed}
            onChange={(event) => navigate({ changed: event.target.value }, "replace")}
          />
        </label>
        <select
          aria-label="Threads to search"
          disabled={!thread}
          value={everywhere ? "all" : "this"}
          onChange={(event) => {
            setReach(event.target.value);
            refine({});
          }}
        >
          <option value="this">This thread</option>
          <option value="all">All threads</option>
        </select>
        <label className="search">
          <Search />
          <input
            type="search"
            aria-label="Filter the audit"
            placeholder="Any text or id"
            value={text}
            onChange={(event) => refine({ text: event.target.value })}
          />
        </label>
        <select aria-label="Decision" value={decision} onChange={(event) => refine({ decision: event.target.value })}>
          <option value="">Any decision</option>
          {Object.keys(tones).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </div>
      {call && (
        <Notice tone="quiet" action={<button onClick={() => refine({})}>Show all</button>}>
          These are the records of one call.
        </Notice>
      )}
      <AuditResults
        search={{ thread: everywhere ? "" : thread, text: text.trim(), path: changed.trim(), decision, call }}
        running={running}
      />
    </>
  );
});

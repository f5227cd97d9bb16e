import { useQuery } from "@tanstack/react-query";
import { Maximize2, Minimize2 } from "lucide-react";
import { useState, type KeyboardEvent, type ReactNode } from "react";
import type { Followed } from "../api/follow";
import { changesOf, useScope } from "../api/queries";
import type { Agent, Session } from "../api/types";
import { withoutImpliedFolders } from "../lib/changes";
import { compact } from "../lib/format";
import { navigate, useViewState } from "../lib/location";
import { Boundary, IconButton, Loading } from "../ui/common";
import { Audit } from "./Audit";
import { Changes } from "./Changes";
import { useUnsavedPaths } from "./edit";
import { Files } from "./Files";
import { Memory } from "./Memory";
import { Rules } from "./Rules";

const tabs = ["Files", "Changes", "Memory", "Rules", "Audit"] as const;

interface Props {
  session: Session;
  agent: Agent;
  followed: Followed;
  wide: boolean;
  setWide: (wide: boolean) => void;
}

export function Workspace({ session, agent, followed: { thread, error }, wide, setWide }: Props): ReactNode {
  const scope = useScope();
  const view = useViewState();
  const tab = tabs.find((name) => name.toLowerCase() === view.tab) ?? "Files";
  const changes = useQuery(changesOf(scope, ""));
  const changed = changes.data ? withoutImpliedFolders(changes.data).length : 0;
  const unsaved = useUnsavedPaths().length;
  // The panel starts afresh for another thread, but not when a new thread gets its id, which an editor must outlast.
  const [shown, setShown] = useState({ thread: scope.thread, key: 0 });
  if (shown.thread !== scope.thread) setShown({ thread: scope.thread, key: shown.key + Number(shown.thread !== "") });

  function moveByArrow(event: KeyboardEvent): void {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) {
      const next = document.getElementById(`tab-${tabs.at((tabs.indexOf(tab) + step) % tabs.length) ?? ""}`);
      next?.focus();
      next?.click();
    }
  }

  function panel(): ReactNode {
    if (error) return null;
    if (scope.thread && !thread && tab !== "Files") return <Loading />;
    switch (tab) {
      case "Files":
        return (
          <Files
            agent={agent}
            maxUpload={session.max_upload}
            changes={changes.data}
            interrupt={thread?.interrupt}
            latest={thread?.lastWritten}
          />
        );
      case "Changes":
        return <Changes query={changes} running={Boolean(thread?.run)} />;
      case "Memory":
        return <Memory agent={agent} loaded={thread?.loaded} />;
      case "Rules":
        return <Rules agent={agent} />;
      case "Audit":
        return <Audit wholeLog={session.whole_audit} running={Boolean(thread?.run)} />;
    }
  }

  return (
    <aside className="workspace" aria-label="Workspace">
      <header className="bar">
        <div className="tabs" role="tablist" aria-label="Workspace" onKeyDown={moveByArrow}>
          {tabs.map((name) => (
            <button
              key={name}
              id={`tab-${name}`}
              role="tab"
              aria-selected={name === tab}
              aria-controls="panel"
              tabIndex={name === tab ? 0 : -1}
              onClick={() => navigate({ tab: name.toLowerCase(), pane: "workspace" })}
            >
              {name}
              {name === "Files" && unsaved > 0 && (
                <span className="dot interrupted" role="img" aria-label="has unsaved edits" />
              )}
              {name === "Changes" && changed > 0 && <span className="count">{compact(changed)}</span>}
            </button>
          ))}
        </div>
        <IconButton
          className="widen"
          icon={wide ? Minimize2 : Maximize2}
          label={wide ? "Narrow the workspace" : "Widen the workspace"}
          onClick={() => setWide(!wide)}
        />
      </header>
      <div id="panel" className="panel" role="tabpanel" aria-labelledby={`tab-${tab}`}>
        <Boundary key={`${scope.agent} ${shown.key} ${tab}`}>{panel()}</Boundary>
      </div>
    </aside>
  );
}

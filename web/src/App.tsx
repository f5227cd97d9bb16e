import { useQuery } from "@tanstack/react-query";
import { FolderTree, MessageSquare, MessagesSquare, Unplug } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";
import { useOnline } from "./api/connection";
import { useThread } from "./api/follow";
import { ModeContext, OwnedContext, ScopeContext } from "./api/queries";
import { sessionQuery } from "./api/session";
import type { Agent, Session, ThreadMode } from "./api/types";
import { Chat } from "./chat/Chat";
import { useQueuedElsewhere } from "./chat/queued";
import { useKept } from "./lib/kept";
import { navigate, useViewState } from "./lib/location";
import { SignIn } from "./SignIn";
import { useInbox } from "./threads/inbox";
import { Sidebar } from "./threads/Sidebar";
import { Empty, Loading, Spinner } from "./ui/common";
import { Pane } from "./ui/Pane";
import { Workspace } from "./workspace/Workspace";

export function App(): ReactNode {
  const { data, error } = useQuery(sessionQuery);
  if (typeof data === "string") return <SignIn by={data} />;
  if (data) return <Shell key={data.user} session={data} />;
  return (
    <main className="screen">
      {error ? (
        <Empty icon={Unplug} title={error.message}>
          This page will open as soon as the server responds.
        </Empty>
      ) : (
        <Loading />
      )}
    </main>
  );
}

const panes = [
  { id: "threads", label: "Threads", Icon: MessagesSquare },
  { id: "", label: "Chat", Icon: MessageSquare },
  { id: "workspace", label: "Workspace", Icon: FolderTree },
];

function Shell({ session }: { session: Session }): ReactNode {
  const view = useViewState();
  const followed = useThread(view.thread);
  const { thread } = followed;
  const name = thread?.info.agent ?? view.agent;
  const agent = (session.agents.find((candidate) => candidate.name === name) ?? session.agents[0]) as Agent;
  const scope = useMemo(() => ({ agent: agent.name, thread: view.thread }), [agent.name, view.thread]);
  const [wide, setWide] = useState(false);
  const [firstMode] = useKept<ThreadMode>("mode", "", view.thread);
  const inbox = useInbox();
  useQueuedElsewhere(view.thread);
  const online = useOnline();
  const waiting = Boolean(thread?.interrupt);

  return (
    <ScopeContext value={scope}>
      <title>{`${inbox.count && `(${inbox.count}) `}${thread?.info.title ? `${thread.info.title} · ` : ""}Paddock`}</title>
      <div className="shell" data-pane={view.pane || "chat"} data-wide={wide}>
        <Pane title="Threads" chosen={view.pane === "threads"} upTo={1100}>
          <Sidebar session={session} waiting={inbox.count} />
        </Pane>
        <OwnedContext value={!thread || thread.info.owner === session.user}>
          <Chat session={session} agent={agent} followed={followed} />
          <Pane title="Workspace" chosen={view.pane === "workspace"} upTo={760}>
            <ModeContext value={thread?.mode ?? firstMode}>
              <Workspace session={session} agent={agent} followed={followed} wide={wide} setWide={setWide} />
            </ModeContext>
          </Pane>
        </OwnedContext>
        <nav className="panes" aria-label="Panes">
          {panes.map(({ id, label, Icon }) => (
            <button key={id} aria-current={view.pane === id} onClick={() => navigate({ pane: id })}>
              <Icon /> {label}{" "}
              {(id === "" ? waiting : id === "threads" && inbox.count) && <span className="dot interrupted" />}
            </button>
          ))}
        </nav>
        {!online && (
          <div className="reconnecting" role="status">
            <Spinner /> Reconnecting to the server
          </div>
        )}
      </div>
    </ScopeContext>
  );
}

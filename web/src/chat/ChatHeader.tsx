import { useMutation } from "@tanstack/react-query";
import { FlaskConical, Pencil, ShieldCheck, ShieldOff, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { deleteThread, renameThread } from "../api/actions";
import { useScope } from "../api/queries";
import type { Thread } from "../api/thread";
import type { Agent } from "../api/types";
import { useKept } from "../lib/kept";
import { navigate } from "../lib/location";
import { Badge, Failure, IconButton, Notice } from "../ui/common";
import { Line } from "../ui/Text";

/** The thread's title and model. Its owner can rename and delete it here. */
export function ChatHeader({ agent, thread, owned }: { agent: Agent; thread?: Thread; owned: boolean }): ReactNode {
  const id = useScope().thread;
  const [newTitle, setNewTitle] = useKept<string>("title");
  const [confirming, setConfirming] = useState(false);
  const renaming = useMutation({
    mutationFn: (title: string) => renameThread(id, title),
    onSuccess: () => setNewTitle(undefined),
  });
  const deleting = useMutation({
    mutationFn: () => deleteThread(id),
    onSuccess: () => navigate({ thread: "", path: "" }, "replace"),
  });
  const title = thread?.info.title ?? "";

  return (
    <>
      <header className="bar">
        {newTitle === undefined ? (
          <>
            <h1 className="clip">
              <Line>{title || (id && !thread ? "Thread" : "New thread")}</Line>
            </h1>
            <Sandbox tier={agent.sandbox} />
            <Model agent={agent} />
            {thread && owned && (
              <span className="thread-tools">
                <IconButton icon={Pencil} label="Rename thread" onClick={() => setNewTitle(title)} />
                <IconButton icon={Trash2} label="Delete thread" onClick={() => setConfirming(true)} />
              </span>
            )}
          </>
        ) : (
          <form
            className="rename"
            onKeyDown={(event) => event.key === "Escape" && setNewTitle(undefined)}
            onSubmit={(event) => {
              event.preventDefault();
              renaming.mutate(newTitle.trim());
            }}
          >
            <input
              aria-label="Title"
              autoFocus
              maxLength={200}
              value={newTitle}
              onChange={(event) => setNewTitle(event.target.value)}
            />
            <button type="button" onClick={() => setNewTitle(undefined)}>
              Cancel
            </button>
            <button className="primary" disabled={renaming.isPending}>
              Rename
            </button>
          </form>
        )}
      </header>
      {confirming && (
        <Notice
          tone="bad"
          action={
            <>
              <button autoFocus onClick={() => setConfirming(false)}>
                Keep
              </button>
              <button disabled={deleting.isPending} onClick={() => deleting.mutate()}>
                Delete
              </button>
            </>
          }
        >
          Delete this thread, with its own files and your unsaved text? Its audit records stay. So do its changes on
          disk, which can then no longer be undone.
        </Notice>
      )}
      <Failure error={newTitle === undefined ? deleting.error : renaming.error} />
    </>
  );
}

function Model({ agent: { model } }: { agent: Agent }): ReactNode {
  if (!model.startsWith("script:")) return <Badge tone="quiet">{model}</Badge>;
  return (
    <span title="This model plays fixed steps. It does not understand what you type.">
      <Badge tone="quiet">
        <FlaskConical /> <span className="optional">Scripted model</span>
      </Badge>
    </span>
  );
}

function Sandbox({ tier }: { tier: string }): ReactNode {
  if (!tier) return null;
  const confined = tier !== "unconfined";
  return (
    <span title={confined ? `Commands run in a sandbox, of the tier ${tier}.` : "Commands run without a sandbox."}>
      <Badge tone={confined ? "quiet" : "bad"}>
        {confined ? <ShieldCheck /> : <ShieldOff />}
        <span className={confined ? "optional" : undefined}>{confined ? `Sandbox: ${tier}` : "No sandbox"}</span>
      </Badge>
    </span>
  );
}

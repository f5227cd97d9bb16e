import { useMutation } from "@tanstack/react-query";
import { History } from "lucide-react";
import { useState, type ReactNode } from "react";
import { restoreMemory } from "../api/actions";
import { useScope, useScoped } from "../api/queries";
import type { MemoryVersion, Page } from "../api/types";
import { Await, Badge, Failure, Notice } from "../ui/common";
import { Line } from "../ui/Text";
import { DiffText } from "./Diff";

/** A memory file's versions, which are fetched only once they are asked for. */
export function MemoryHistory({ path }: { path: string }): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <section className="history" aria-label={`History of ${path}`}>
      <button aria-expanded={open} onClick={() => setOpen(!open)}>
        <History /> History
      </button>
      {open && <Versions path={path} />}
    </section>
  );
}

function Versions({ path }: { path: string }): ReactNode {
  const scope = useScope();
  // The page shows the versions below this number. Zero means the newest.
  const [before, setBefore] = useState(0);
  const query = useScoped<Page<MemoryVersion>>("memory", { path, before });
  const restore = useMutation({
    mutationFn: (version: number) => restoreMemory(scope, path, version),
    onSuccess: () => setBefore(0),
  });
  return (
    <>
      <Failure error={restore.error} />
      {restore.isSuccess && (
        <Notice tone="good">
          {restore.data
            ? `Restored version ${restore.variables}. The next run reads it.`
            : `Nothing changed: the file is already as version ${restore.variables} has it.`}
        </Notice>
      )}
      <Await query={query}>
        {({ items, more }) => (
          <>
            {items.length === 0 && <p className="aside">This file has no versions yet.</p>}
            {items.map((item, i) => (
              <Version key={item.version} path={path} item={item}>
                {before === 0 && i === 0 ? (
                  <Badge tone="good">Current</Badge>
                ) : (
                  <button
                    aria-label={`Restore version ${item.version}`}
                    disabled={restore.isPending}
                    onClick={() => restore.mutate(item.version)}
                  >
                    Restore
                  </button>
                )}
              </Version>
            ))}
            {before > 0 && <button onClick={() => setBefore(0)}>Newest versions</button>}
            {more && <button onClick={() => setBefore(items.at(-1)?.version ?? 0)}>Older versions</button>}
          </>
        )}
      </Await>
    </>
  );
}

function Version({ path, item, children }: { path: string; item: MemoryVersion; children: ReactNode }): ReactNode {
  return (
    <article className="card" aria-label={`Version ${item.version}`}>
      <header>
        <span>
          <strong>Version {item.version}</strong>{" "}
          <Line>{item.user ? `by ${item.user}` : "edited outside Paddock"}</Line>
        </span>
        {children}
        <span className="aside">
          <time dateTime={item.time}>{new Date(item.time).toLocaleString("en-GB")}</time>
          {item.thread_id && <Line>{`, in thread ${item.thread_id}`}</Line>}
        </span>
      </header>
      <DiffText diff={item.diff} path={path} />
    </article>
  );
}

import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { Inbox, LogOut, MessagesSquare, Search, SquarePen, SunMoon } from "lucide-react";
import { memo, useState, type ReactNode } from "react";
import { get, route, storedKey } from "../api/client";
import { signOut } from "../api/session";
import type { Page, Session, Status, ThreadInfo } from "../api/types";
import icon from "../icon.svg";
import { ago } from "../lib/format";
import { linkTo, navigate, useViewState } from "../lib/location";
import { toggleTheme } from "../lib/theme";
import { Empty, Failure, IconButton, Loading } from "../ui/common";
import { Line } from "../ui/Text";
import { VirtualList } from "../ui/VirtualList";

const statusLabels: Record<Status, string> = {
  idle: "",
  busy: "Working",
  interrupted: "Needs review",
  error: "Failed",
};

function useThreads(title: string, status: Status | "") {
  return useInfiniteQuery({
    queryKey: ["threads", title, status],
    queryFn: ({ pageParam: offset, signal }) =>
      get<Page<ThreadInfo>>(route("threads", { title, status, offset }), signal),
    initialPageParam: 0,
    getNextPageParam: (page, _, offset) => (page.more ? offset + page.items.length : null),
    // A thread that changes between two requests can appear on both pages.
    select: ({ pages }) => [...new Map(pages.flatMap((page) => page.items).map((t) => [t.thread_id, t])).values()],
    placeholderData: keepPreviousData,
    refetchInterval: 3000,
  });
}

export const Sidebar = memo(function Sidebar({ session }: { session: Session }): ReactNode {
  const { thread: current, list: listed } = useViewState();
  const [search, setSearch] = useState("");
  const inbox = listed === "inbox";
  const waiting = useThreads("", "interrupted");
  const threads = useThreads(search.trim(), inbox ? "interrupted" : "");

  function row(thread: ThreadInfo): ReactNode {
    const owner = thread.owner === session.user ? "" : thread.owner;
    return (
      <a
        className="thread"
        aria-current={thread.thread_id === current}
        {...linkTo({ thread: thread.thread_id, agent: thread.agent ?? "", path: "", pane: "" })}
      >
        <span className="thread-title clip">
          <Line>{thread.title || "Untitled"}</Line>
        </span>
        <span className="thread-facts">
          {thread.status !== "idle" && (
            <span className={`thread-status ${thread.status}`}>
              <span className={`dot ${thread.status}`} /> {statusLabels[thread.status]}
            </span>
          )}
          <span className="clip">{[owner, thread.agent].filter(Boolean).join(" · ")}</span>
          <time dateTime={thread.updated_at}>{ago(thread.updated_at, threads.dataUpdatedAt)}</time>
        </span>
      </a>
    );
  }

  function list(): ReactNode {
    if (!threads.data) return threads.error ? null : <Loading />;
    if (threads.data.length > 0) {
      return (
        <VirtualList items={threads.data} rowHeight={56} keyOf={(thread) => thread.thread_id} tabIndex={-1}>
          {row}
        </VirtualList>
      );
    }
    if (search) return <Empty icon={Search} title="No thread has that in its title" />;
    if (inbox) return <Empty icon={Inbox} title="Nothing needs your review" />;
    return <Empty icon={MessagesSquare} title="No threads yet" />;
  }

  return (
    <nav className="sidebar" aria-label="Threads">
      <header className="bar">
        <img src={icon} alt="" width={24} height={24} />
        <span className="brand">Paddock</span>
        <a
          className="icon-button"
          aria-label="New thread"
          title="New thread"
          {...linkTo({ thread: "", path: "", pane: "" })}
        >
          <SquarePen />
        </a>
      </header>
      <div className="sidebar-tools">
        <label className="search">
          <Search />
          <input
            type="search"
            aria-label="Search threads"
            placeholder="Search threads"
            value={search}
            onChange={(event) => setSearch(event.target.value)}
          />
        </label>
        <div className="segments">
          <button aria-pressed={!inbox} onClick={() => navigate({ list: "" }, "replace")}>
            All
          </button>
          <button aria-pressed={inbox} onClick={() => navigate({ list: "inbox" }, "replace")}>
            Inbox
            {Boolean(waiting.data?.length) && (
              <span className="count ask">
                {waiting.data?.length}
                {waiting.hasNextPage && "+"}
              </span>
            )}
          </button>
        </div>
      </div>
      <div className="threads">
        {list()}
        {threads.hasNextPage && <button onClick={() => void threads.fetchNextPage()}>Show older threads</button>}
      </div>
      <Failure error={threads.error} />
      <footer className="bar">
        <span className="clip" title={session.user}>
          {session.display_name || session.user || location.host}
        </span>
        <IconButton icon={SunMoon} label="Switch theme" onClick={toggleTheme} />
        {storedKey() && <IconButton icon={LogOut} label="Sign out" onClick={signOut} />}
      </footer>
    </nav>
  );
});

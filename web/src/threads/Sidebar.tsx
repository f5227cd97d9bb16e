import { Inbox, LogOut, MessagesSquare, Search, SquarePen, SunMoon } from "lucide-react";
import { memo, useState, type ReactNode } from "react";
import { storedKey } from "../api/client";
import { signOut } from "../api/session";
import type { Session } from "../api/types";
import icon from "../icon.svg";
import { linkTo, navigate, useViewState } from "../lib/location";
import { toggleTheme } from "../lib/theme";
import { Empty, Failure, IconButton, Loading } from "../ui/common";
import { VirtualList } from "../ui/VirtualList";
import { useThreads } from "./inbox";
import { NotifyButton } from "./NotifyButton";
import { ThreadRow } from "./ThreadRow";

export const Sidebar = memo(function Sidebar({ session, waiting }: { session: Session; waiting: string }): ReactNode {
  const { thread: current, list: listed } = useViewState();
  const [search, setSearch] = useState("");
  const inbox = listed === "inbox";
  const threads = useThreads(search.trim(), inbox ? "interrupted" : "");

  function list(): ReactNode {
    if (!threads.data) return threads.error ? null : <Loading />;
    if (threads.data.length > 0) {
      return (
        <VirtualList items={threads.data} rowHeight={56} keyOf={(thread) => thread.thread_id} tabIndex={-1}>
          {(thread) => (
            <ThreadRow
              thread={thread}
              user={session.user}
              current={thread.thread_id === current}
              now={threads.dataUpdatedAt}
            />
          )}
        </VirtualList>
      );
    }
    if (search)
      return (
        <Empty
          icon={Search}
          title={inbox ? "No request has that title or requester" : "No thread has that in its title"}
        />
      );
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
            placeholder={inbox ? "Search by title or requester" : "Search threads"}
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
            {waiting && <span className="count ask">{waiting}</span>}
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
        <NotifyButton />
        <IconButton icon={SunMoon} label="Switch theme" onClick={toggleTheme} />
        {storedKey() && <IconButton icon={LogOut} label="Sign out" onClick={signOut} />}
      </footer>
    </nav>
  );
});

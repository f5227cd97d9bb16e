import type { ReactNode } from "react";
import type { Status, ThreadInfo } from "../api/types";
import { ago, until } from "../lib/format";
import { linkTo } from "../lib/location";
import { Line } from "../ui/Text";
import { linkOf, requestersOf } from "./inbox";

const statusLabels: Record<Status, string> = {
  idle: "",
  busy: "Working",
  interrupted: "Needs review",
  error: "Failed",
};

interface Props {
  thread: ThreadInfo;
  user: string;
  current: boolean;
  now: number;
}

export function ThreadRow({ thread, user, current, now }: Props): ReactNode {
  const { title, status, agent, updated_at: updated, expires_at: expires } = thread;
  const from = requestersOf(thread);
  const request = status === "interrupted" && (from !== user || expires);
  return (
    <a className="thread" aria-current={current} {...linkTo(linkOf(thread))}>
      <span className="thread-title clip">
        <Line>{title || "No messages yet"}</Line>
      </span>
      <span className="thread-facts">
        {status !== "idle" && (
          <span className={`thread-status ${status}`}>
            <span className={`dot ${status}`} /> {statusLabels[status]}
          </span>
        )}
        <span className="clip">{agent}</span>
        <time dateTime={updated} title={new Date(updated).toLocaleString("en")}>
          {ago(updated, now)}
        </time>
      </span>
      {request && (
        <span className="thread-facts">
          <span className="clip">{from && <Line>{`From ${from}`}</Line>}</span>
          {expires && <time dateTime={expires}>Expires {until(expires, now)}</time>}
        </span>
      )}
    </a>
  );
}

import { SearchX } from "lucide-react";
import type { ReactNode } from "react";
import type { ApiError } from "../api/client";
import { linkTo, useViewState } from "../lib/location";
import { Empty } from "../ui/common";

/** Explains why a thread cannot be shown. The server answers 404 both for a missing thread and for another user's. */
export function Unavailable({ error }: { error: ApiError }): ReactNode {
  const linked = useViewState().interrupt;
  let [title, reason] = ["This thread cannot be opened", error.message];
  if (error.status === 404 && linked) {
    title = "This request is no longer waiting, or was not for you";
    reason = "Someone may have answered or withdrawn it, or it may have expired.";
  } else if (error.status === 404) {
    reason =
      "It does not exist, or is not yours. If it had a request for you, that request is no longer waiting. It opens here if it needs you again.";
  }
  return (
    <Empty icon={SearchX} title={title}>
      <p>{reason}</p>
      <a {...linkTo({ thread: "", path: "", list: "inbox", pane: "threads" })}>Open your inbox</a>
      <a {...linkTo({ thread: "", path: "" })}>Start a new thread</a>
    </Empty>
  );
}

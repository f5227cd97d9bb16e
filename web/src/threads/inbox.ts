import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { get, route } from "../api/client";
import type { Page, Status, ThreadInfo } from "../api/types";
import { usePreference } from "../lib/kept";
import { navigate } from "../lib/location";
import { plain } from "../ui/Text";

export function useThreads(title: string, status: Status | "", evenIfHidden = false) {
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
    refetchIntervalInBackground: evenIfHidden,
  });
}

export const requestersOf = ({ requesters, owner }: ThreadInfo): string => requesters?.join(", ") ?? owner;

export const linkOf = (thread: ThreadInfo) => ({ thread: thread.thread_id, agent: thread.agent, path: "", pane: "" });

/** Counts the threads that wait for the user, as "", "3" or "100+", and notifies them of new ones if they asked. */
export function useInbox(): { count: string } {
  const { data: waiting, hasNextPage } = useThreads("", "interrupted", true);
  const [notifies] = usePreference<boolean>("notify");
  const known = useRef<Set<string>>(undefined);
  useEffect(() => {
    if (!waiting) return;
    const keyOf = (thread: ThreadInfo): string => thread.thread_id + thread.updated_at;
    const fresh = waiting.filter((thread) => known.current?.has(keyOf(thread)) === false);
    known.current = new Set(waiting.map(keyOf));
    if (notifies && !document.hasFocus()) fresh.slice(0, 3).forEach(notify);
  }, [waiting, notifies]);
  return { count: waiting?.length ? `${waiting.length}${hasNextPage ? "+" : ""}` : "" };
}

function notify(thread: ThreadInfo): void {
  const from = requestersOf(thread);
  try {
    // With the tag, several tabs show one notification between them.
    const options = { body: plain(thread.title), tag: thread.thread_id };
    new Notification(from ? `${plain(from)} needs a review` : "Paddock needs your review", options).onclick = () => {
      focus();
      navigate(linkOf(thread));
    };
  } catch {
    // A phone lets only a service worker notify. The count in the title remains.
  }
}

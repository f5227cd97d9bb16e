import { useInfiniteQuery } from "@tanstack/react-query";
import { ScrollText, Search } from "lucide-react";
import { useEffect, useMemo, useState, type ReactNode } from "react";
import { get, route } from "../api/client";
import type { AuditPage } from "../api/types";
import { ExpandedContext } from "../chat/Disclosure";
import { plural } from "../lib/format";
import { Empty, Failure, Loading } from "../ui/common";
import { VirtualList } from "../ui/VirtualList";
import { AuditEntry, keyOf } from "./AuditEntry";

/** The parameters of a search. If `thread` is "", it covers every thread that the user may see. */
type Query = Record<"thread" | "text" | "path" | "decision" | "call", string>;

/** The server searches a part of the log for each request. The page goes on by itself until it has enough, within a limit. */
const enough = 100;
const maxAutomaticRequests = 20;

export function AuditResults({ search, running }: { search: Query; running: boolean }): ReactNode {
  const [expanded] = useState(() => new Map<string, boolean>());
  const { data, error, refetch, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery({
    queryKey: ["scoped", "audit", search],
    queryFn: ({ pageParam: from, signal }) => get<AuditPage>(route("audit", { ...search, from }), signal),
    initialPageParam: "",
    getNextPageParam: ({ next }) => next && JSON.stringify(next),
    refetchInterval: running && search.thread !== "" && 2000,
    gcTime: 0,
  });
  // The server sends one thread after another.
  const hits = useMemo(() => {
    const all = data?.pages.flatMap((page) => page.hits) ?? [];
    return search.thread ? all : all.sort((a, b) => Date.parse(b.record.time) - Date.parse(a.record.time));
  }, [data, search.thread]);
  const goesOn = hasNextPage && !error && hits.length < enough && (data?.pages.length ?? 0) < maxAutomaticRequests;
  useEffect(() => {
    if (goesOn && !isFetching) void fetchNextPage();
  }, [goesOn, isFetching, fetchNextPage, data]);

  if (!data) return error ? <Failure error={error} retry={refetch} /> : <Loading />;
  const isFiltered = Boolean(search.text || search.path || search.decision || search.call);
  return (
    <ExpandedContext value={expanded}>
      <Failure error={error} retry={refetch} />
      {hits.length > 0 ? (
        <VirtualList
          className="timeline"
          role="group"
          aria-label="Audit records"
          items={hits}
          rowHeight={58}
          keyOf={keyOf}
        >
          {(hit) => <AuditEntry hit={hit} marked={search.call !== ""} showThread={!search.thread} />}
        </VirtualList>
      ) : isFiltered || hasNextPage ? (
        <Empty icon={Search} title={hasNextPage ? "No match so far" : "No record matches"} />
      ) : (
        <Empty icon={ScrollText} title="Nothing has happened yet">
          Every call, pause and decision is recorded here, with the rule that decided it.
        </Empty>
      )}
      <footer className="audit-end">
        <span role="status">
          {plural(hits.length, "record")}
          {goesOn ? ", still searching" : hasNextPage && ", and more to search"}.{" "}
          {!search.thread && "Deleted threads, and those that you cannot open, are left out."}
        </span>
        {hasNextPage && !goesOn && (
          <button disabled={isFetching} onClick={() => void fetchNextPage()}>
            Search further
          </button>
        )}
      </footer>
    </ExpandedContext>
  );
}

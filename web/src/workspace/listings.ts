import { useQueries, type UseQueryResult } from "@tanstack/react-query";
import { useCallback, useState } from "react";
import { scoped, useScope } from "../api/queries";
import type { Entry, Page } from "../api/types";
import { parentOf } from "../lib/format";
import type { Listing } from "./rows";

const pageSize = 1000;

/** Returns each folder's fetched pages, and a function that fetches another. Only open folders are refreshed. */
export function useListings(
  isOpen: (folder: string) => boolean,
): [Map<string, Listing>, (folder: string, page: number) => void] {
  const scope = useScope();
  const [wanted, setWanted] = useState<[folder: string, page: number][]>([]);
  const combine = useCallback(
    (results: UseQueryResult<Page<Entry>>[]) => {
      const listings = new Map<string, Listing>();
      results.forEach(({ data, error }, i) => {
        const [folder = ""] = wanted[i] ?? [];
        const pages = listings.get(folder)?.pages ?? [];
        listings.set(folder, { pages: data ? [...pages, data] : pages, error });
      });
      return listings;
    },
    [wanted],
  );
  const shows = (folder: string): boolean => folder === "/" || (isOpen(folder) && shows(parentOf(folder)));
  const queries = wanted.map(([path, page]) => ({
    ...scoped<Page<Entry>>(scope, "tree", { path, offset: page * pageSize, limit: pageSize }),
    enabled: shows(path),
  }));
  const want = useCallback((folder: string, page: number) => {
    setWanted((all) => (all.some(([f, p]) => f === folder && p === page) ? all : [...all, [folder, page]]));
  }, []);
  return [useQueries({ queries, combine }), want];
}

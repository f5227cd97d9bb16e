import { queryOptions } from "@tanstack/react-query";
import { save } from "./actions";
import { ApiError, get, queries, route } from "./client";
import type { Scope } from "./queries";
import type { Agent, FileContent } from "./types";

/** Fetches a file, or a folder's verdicts. Returns null if there is nothing at the path. */
export function fetchFile(scope: Scope, path: string, signal = new AbortController().signal) {
  return get<FileContent>(route("file", { ...scope, path }), signal).catch((error: unknown) => {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  });
}

export function fileOf(scope: Scope, path: string) {
  return queryOptions({
    queryKey: ["scoped", "file", scope, path],
    queryFn: ({ signal }) => fetchFile(scope, path, signal),
    enabled: path !== "",
  });
}

/** Like `save`, but `fileOf` no longer has the old version once it returns, even if a refresh was cancelled. */
export async function saveText(scope: Scope, path: string, text: string, expect: string): Promise<void> {
  await save(scope, path, new Blob([text]), expect);
  queries.setQueryData(fileOf(scope, path).queryKey, await fetchFile(scope, path).catch(() => undefined));
}

/** Returns a file's text, including any byte order mark, or undefined if the file is not UTF-8 text. */
export function decode(base64: string | undefined): string | undefined {
  if (base64 === undefined) return;
  try {
    const data = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    return data.includes(0) ? undefined : new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data);
  } catch {
    return;
  }
}

/** Returns the folder that holds the agent's project: its first writable disk that is not just for memory. */
export function projectOf({ mounts, memory }: Agent): string {
  const disks = mounts.filter(({ kind, read_only }) => kind === "disk" && !read_only).map(({ path }) => path);
  return disks.find((path) => !memory.some((file) => file.startsWith(`${path}/`))) ?? disks[0] ?? "/";
}

// What a person can do. Runs go through the server's public protocol, as any client's do.

import { navigate } from "../lib/location";
import { post, queries, request, route } from "./client";
import { refreshFiles, type Scope } from "./queries";
import type { ChangeSet, Decision } from "./types";

const threadURL = (thread: string): string => `/threads/${encodeURIComponent(thread)}`;

/** Does work in the scope's thread. If it has none, it makes one, and goes there once the work is done. */
export async function inThread(scope: Scope, work: (scope: Scope) => Promise<unknown>): Promise<void> {
  let { thread } = scope;
  if (!thread) {
    const response = await post("/threads", JSON.stringify({ metadata: { graph_id: scope.agent } }));
    ({ thread_id: thread } = (await response.json()) as { thread_id: string });
  }
  await work({ ...scope, thread });
  if (!scope.thread) navigate({ thread }, "replace");
  void queries.invalidateQueries({ queryKey: ["threads"] });
}

function startRun(scope: Scope, field: "input" | "command", json: string): Promise<void> {
  const body = `{"assistant_id":${JSON.stringify(scope.agent)},"multitask_strategy":"reject","${field}":${json}}`;
  return inThread(scope, ({ thread }) => post(`${threadURL(thread)}/runs`, body));
}

export function send(scope: Scope, content: string): Promise<void> {
  return startRun(scope, "input", JSON.stringify({ messages: [{ type: "human", content }] }));
}

export function continueRun(scope: Scope): Promise<void> {
  return startRun(scope, "input", "null");
}

/** Answers the interrupt of that id, and so never one that the person has not seen. */
export function answer(scope: Scope, interrupt: string, decisions: Decision[]): Promise<void> {
  const encoded = decisions.map(({ edited, ...decision }) =>
    edited
      ? `{"type":"edit","edited_action":{"name":${JSON.stringify(edited.name)},"args":${edited.args}}}`
      : JSON.stringify(decision),
  );
  return startRun(scope, "command", `{"resume":{${JSON.stringify(interrupt)}:{"decisions":[${encoded.join()}]}}}`);
}

export async function stop({ thread }: Scope, run: string): Promise<void> {
  await post(`${threadURL(thread)}/runs/${run}/cancel?action=interrupt`);
}

/** Writes a file that must still have the hash `expect`, or for "" be absent. */
export async function save(scope: Scope, path: string, content: Blob, expect: string): Promise<void> {
  const url = route("file", { ...scope, path, expect });
  // After a conflict too, there is something newer to show.
  await request(url, { method: "PUT", headers: { "Content-Type": "application/octet-stream" }, body: content }).finally(
    refreshFiles,
  );
}

export async function undo(scope: Scope): Promise<ChangeSet> {
  const undone = (await (await post(route("undo", { ...scope }))).json()) as ChangeSet;
  await refreshFiles();
  return undone;
}

export async function revoke(scope: Scope, grant: string): Promise<void> {
  await post(route("revoke", { ...scope, grant }));
}

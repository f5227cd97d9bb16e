// The user's actions. Runs use the server's public protocol, like those of any other client.

import { forgetKept, getKept, moveKept, setKept } from "../lib/kept";
import { navigate } from "../lib/location";
import { ApiError, post, read, request, route } from "./client";
import { refreshFiles, refreshThreads, type Scope } from "./queries";
import type { DecisionType, Reversal, ThreadMode } from "./types";

export interface Decision {
  type: DecisionType;
  message?: string;
  remember?: boolean;
  /** An edit's tool, and its arguments as JSON text. */
  edited?: { name: string; args: string };
}

const threadURL = (thread: string): string => `/threads/${encodeURIComponent(thread)}`;

/**
 * Calls `work` in the scope's thread. If the scope has none, creates one, moves what was typed into it, and opens it.
 * If the server refuses the work, the new thread is deleted, so `work` must fail only if it has stored nothing.
 */
export async function inThread(scope: Scope, work: (scope: Scope) => Promise<unknown>): Promise<void> {
  if (scope.thread) await work(scope);
  else {
    const from = new URLSearchParams(location.search).get("thread");
    const created = await post("/threads", JSON.stringify({ metadata: { graph_id: scope.agent } }));
    const { thread_id: thread } = await read<{ thread_id: string }>(created);
    await work({ ...scope, thread }).catch(async (error: unknown) => {
      if (error instanceof ApiError && error.status >= 400) await deleteThread(thread).catch(() => undefined);
      throw error;
    });
    if (!from) moveKept("", thread);
    // The user may have opened another thread in the meantime.
    if (new URLSearchParams(location.search).get("thread") === from) navigate({ thread }, from ? "push" : "replace");
  }
  void refreshThreads();
}

export async function renameThread(thread: string, title: string): Promise<void> {
  const body = JSON.stringify({ metadata: { title } });
  const headers = { "Content-Type": "application/json", Prefer: "return=minimal" };
  await request(threadURL(thread), { method: "PATCH", headers, body });
  await refreshThreads();
}

export async function deleteThread(thread: string): Promise<void> {
  await request(threadURL(thread), { method: "DELETE" });
  forgetKept(thread);
  void refreshThreads();
}

/** Starts a run. `fields` is the JSON text of the request's other members. */
function startRun(scope: Scope, fields: string): Promise<unknown> {
  return post(
    `${threadURL(scope.thread)}/runs`,
    `{"assistant_id":${JSON.stringify(scope.agent)},"multitask_strategy":"reject",${fields}}`,
  );
}

/** Sends a message, with the mode if that was chosen before the thread existed. */
export function send(scope: Scope, content: string): Promise<void> {
  const mode = getKept<ThreadMode>(scope.thread, "mode");
  const fields = JSON.stringify({
    input: { messages: [{ type: "human", content }] },
    context: mode && { paddock_mode: mode },
    paddock_mentions: true,
  });
  return inThread(scope, async (target) => {
    await startRun(target, fields.slice(1, -1));
    setKept(scope.thread, "mode", "", undefined);
  });
}

/** Passes a message to the run in progress, for the model's next step. */
export async function steer(scope: Scope, text: string): Promise<void> {
  await post(route("send", { ...scope }), JSON.stringify({ text }));
}

export async function setMode(scope: Scope, mode: ThreadMode): Promise<void> {
  if (scope.thread) await post(route("mode", { ...scope, mode }));
  setKept(scope.thread, "mode", "", scope.thread ? undefined : mode);
}

export async function continueRun(scope: Scope): Promise<void> {
  await startRun(scope, `"input":null`);
}

/** Answers an interrupt by its id, so the answer cannot apply to an interrupt that the user has not seen. */
export async function answer(scope: Scope, interrupt: string, decisions: Decision[]): Promise<void> {
  const encoded = decisions.map(({ edited, ...decision }) =>
    edited
      ? `{"type":"edit","edited_action":{"name":${JSON.stringify(edited.name)},"args":${edited.args}}}`
      : JSON.stringify(decision),
  );
  await startRun(scope, `"command":{"resume":{${JSON.stringify(interrupt)}:{"decisions":[${encoded.join()}]}}}`);
  void refreshThreads();
}

export async function stop({ thread }: Scope, run: string): Promise<void> {
  await post(`${threadURL(thread)}/runs/${run}/cancel?action=interrupt`);
}

/** Writes a file if it still has the hash `expect`. If `expect` is "", the file must not exist. */
export async function save(scope: Scope, path: string, content: Blob, expect: string): Promise<void> {
  const url = route("file", { ...scope, path, expect });
  // Refresh after a failure too: a conflict means that there is a newer version to show.
  await request(url, { method: "PUT", headers: { "Content-Type": "application/octet-stream" }, body: content }).finally(
    refreshFiles,
  );
}

/** Undoes or redoes a step of the timeline. It is named by its set, so that only what was listed can be affected. */
export async function reverse(scope: Scope, action: "undo" | "redo", set: string): Promise<Reversal> {
  // Refresh after a failure too: a change that had been cut off may have been settled first.
  const response = await post(route(action, { ...scope, set })).finally(refreshFiles);
  return read<Reversal>(response);
}

/** Saves an earlier version of a memory file, and returns whether that changed the file. */
export async function restoreMemory(scope: Scope, path: string, version: number): Promise<boolean> {
  const response = await post(route("memory/restore", { ...scope, path, version })).finally(refreshFiles);
  return ((await response.json()) as { changed: boolean }).changed;
}

export async function revoke(scope: Scope, grant: string): Promise<void> {
  await post(route("revoke", { ...scope, grant }));
}

export async function stopJob(scope: Scope, job: string): Promise<void> {
  await post(route("stop", { ...scope, job }));
}

// The four checks that follow every step.

import { readdirSync, readFileSync } from "node:fs";
import { join, posix, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { expect } from "../harness";
import { readScreen, type Screen } from "./screen";
import type { Walk } from "./walk";
import type { Request } from "./world";

/** The actual values, and the expected ones. */
type Comparison = [object, object];

/** The project's real files by path, and null for each folder. */
type Disk = Map<string, string | null>;

function readDisk(root: string): Disk {
  return new Map(
    readdirSync(root, { recursive: true, withFileTypes: true }).map((entry) => {
      const file = join(entry.parentPath, entry.name);
      return [`/${relative(root, file)}`, entry.isFile() ? readFileSync(file, "utf8") : null];
    }),
  );
}

function whatRan({ world, thread, user }: Walk, screen: Screen, disk: Disk): Comparison {
  const { state, requests } = screen;
  return [
    {
      files: Object.fromEntries([...disk].filter(([, text]) => text !== null)),
      place: { user: screen.user, thread: screen.thread, headers: screen.headers },
      state,
      requests: requests.map(({ path, choice }) => [path, choice]),
    },
    {
      files: Object.fromEntries(world.disk),
      place: { user: user.name, thread: thread.id, headers: 1 },
      state: thread.state,
      requests: thread.requests.map((request) => [request.path, request.choice && labelOf(request)]),
    },
  ];
}

const labelOf = ({ choice, edited }: Request): string =>
  choice === "Reject" ? "Rejected" : edited ? "Edited" : "Approved";

function tree({ thread }: Walk, { rows, path = "", source, edit }: Screen, disk: Disk): Comparison {
  const pending = thread.requests.map((request) => request.path);
  // A request has rows for its file and the folders above it, whether or not they exist.
  const isRequested = (path: string) => pending.some((file) => `${file}/`.startsWith(`${path}/`));
  const open = ["/", ...rows.filter((row) => row.expanded === "true").map((row) => row.path)];
  const files = rows.filter((row) => row.expanded === null);
  return [
    {
      listed: rows.flatMap(({ path, marks }) => (marks.includes("deleted") || isRequested(path) ? [] : path)).sort(),
      pending: files.flatMap(({ path, marks }) => (marks[0]?.startsWith("pending") ? path : [])).sort(),
      source,
    },
    {
      listed: [...disk.keys()].filter((path) => open.includes(posix.dirname(path)) && !isRequested(path)).sort(),
      pending: pending.sort(),
      source: edit !== undefined || pending.includes(path) ? undefined : (disk.get(path) ?? undefined),
    },
  ];
}

function typed({ world, thread }: Walk, screen: Screen): Comparison {
  const { draft, queued, edit, conflict, path = "" } = screen;
  // Calls push a prompt out of the rows that are rendered.
  const turn = thread.turns.at(-1);
  const sent = turn?.hasCalls ? undefined : turn?.prompt;
  // The page shows these once the run that withdrew their requests has ended.
  const overtaken = thread.state === "running" ? [] : thread.overtaken;
  return [
    {
      draft,
      sent: sent && screen.prompt,
      queued,
      edit,
      conflict,
      unsaved: screen.unsaved.sort(),
      requests: screen.requests.map(({ reason, edited }) => ({ reason, edited })),
      overtaken: overtaken.filter((text) => screen.notices.includes(text)),
    },
    {
      draft: thread.draft,
      sent,
      queued: thread.queued?.text,
      edit: thread.edits.get(path)?.text,
      conflict: world.conflicts(thread, path),
      unsaved: [...thread.edits.keys()].filter((other) => other !== path).sort(),
      requests: thread.requests.map(({ choice, reason, edited }) => ({
        reason: choice === "Approve" ? "" : reason,
        edited: choice ? undefined : edited,
      })),
      overtaken,
    },
  ];
}

/** A run that waits for the model has sent it the latest prompt, and the result of each decision. */
async function checkWhatTheModelIsTold({ thread, provider }: Walk): Promise<void> {
  if (thread.state !== "running") return;
  const messages = await provider.asked(thread.firstPrompt);
  const prompts = messages.filter(
    ({ role, content }) => role === "user" && String(content).includes(thread.turn.prompt),
  );
  expect(prompts, "What ran is what was decided: the prompt is sent once").toHaveLength(1);
  for (const [call, text] of thread.results) {
    const result = messages.find((message) => message.tool_call_id === call)?.content;
    expect(result, `What ran is what was decided: the result of ${call}`).toContain(text);
  }
  thread.results.clear();
}

/** Waits until all the checks hold at one moment, which also readies the page for the next step. */
export async function check(walk: Walk): Promise<void> {
  const { errors } = walk.paddock;
  await checkWhatTheModelIsTold(walk);
  await expect(async () => {
    const screen = await walk.page.evaluate(readScreen);
    const disk = readDisk(join(walk.paddock.dir, "project"));
    if (errors.length > 0) return; // waiting would not take it back
    for (const [name, [actual, expected]] of Object.entries({
      "What ran is what was decided": whatRan(walk, screen, disk),
      "The tree equals the disk": tree(walk, screen, disk),
      "No typed text is gone": typed(walk, screen),
    })) {
      // Playwright keeps a record of every assertion, which a long walk should not pay for.
      if (!isDeepStrictEqual(actual, expected)) expect(actual, name).toStrictEqual(expected);
    }
  }).toPass({ intervals: [20, 30, 40, 50, 50, 50, 100], timeout: 45_000 });
  expect(errors, "There was no uncaught error").toEqual([]);
}

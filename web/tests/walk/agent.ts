// Prompts, what the agent does for them, and undoing that.

import { call, composer, expect, write } from "../harness";
import { openTab, press } from "./click";
import type { Step, Walk } from "./walk";
import { freePaths, heldPaths, type Turn, type Version } from "./world";

async function type({ page, thread, world }: Walk): Promise<void> {
  thread.draft = `${thread.draft} ${world.word("say")}`.trim();
  await composer(page).fill(thread.draft);
}

/** Has the model write or delete some of the paths, and returns its calls. */
async function change(walk: Walk, among: string[]): Promise<{ call: string; path: string; proposed: Version }[]> {
  const { world, thread, random, provider } = walk;
  const changes = random.some(among, 1 + random.below(3)).map((path) => {
    const deletes = random.oneIn(4) && world.disk.has(path) && !thread.turn.kept.has(path);
    return { call: world.word("call"), path, proposed: deletes ? null : `${world.word("agent")}\n` };
  });
  walk.details.push(JSON.stringify(changes));
  // A file that someone else has changed must be read before it can be replaced.
  const reads = changes.map(({ path }) => ({ id: world.word("call"), ...call("read_file", { file_path: path }) }));
  await provider.reply(thread.firstPrompt, "", reads);
  const writes = changes.map(({ call: id, path, proposed }) => ({
    id,
    ...(proposed === null ? call("delete", { file_path: path }) : write(path, proposed)),
  }));
  await provider.reply(thread.firstPrompt, "", writes);
  thread.turn.hasCalls = true;
  return changes;
}

/** Returns the turns that an undo must either take back or refuse: each of their files would change. */
function undoable({ thread, world }: Walk): Turn[] {
  return thread.turns.filter(
    ({ undone, changes }) =>
      !undone &&
      changes.size > 0 &&
      [...changes].every(([path, { before, after }]) => before !== after && before !== world.read(path)),
  );
}

const whileRunning = (weight: number) => (walk: Walk) => (walk.thread.state === "running" ? weight : 0);

export const agentSteps: Record<string, Step> = {
  "type a draft": { weight: () => 3, take: type },

  "send a message": {
    weight: ({ thread }) => (thread.state === "idle" ? 14 : 2),
    async take(walk) {
      const { thread, page, tab } = walk;
      await type(walk);
      await composer(page).press("Enter");
      const { state, draft, queued } = thread;
      if (state === "running") thread.queued = { tab: tab.id, text: queued ? `${queued.text}\n\n${draft}` : draft };
      else thread.begin(draft);
      thread.draft = "";
      await walk.noteCreation();
    },
  },

  "the agent writes": {
    weight: whileRunning(12),
    async take(walk) {
      const { world, thread } = walk;
      for (const { path, proposed } of await change(walk, freePaths)) world.writeInTurn(thread.turn, path, proposed);
    },
  },

  "the agent asks to write": {
    weight: whileRunning(16),
    async take(walk) {
      const { world, thread } = walk;
      const changes = await change(walk, heldPaths);
      thread.requests = changes.map((change) => ({ ...change, base: world.read(change.path), reason: "" }));
      thread.state = "paused";
    },
  },

  "the agent ends its turn": {
    weight: whileRunning(14),
    async take({ thread, provider }) {
      await provider.reply(thread.firstPrompt, "Done.");
      thread.state = "idle";
    },
  },

  undo: {
    weight: (walk) => (walk.thread.state === "idle" && undoable(walk).length > 0 ? 14 : 0),
    async take(walk) {
      const { page, thread, world, random } = walk;
      const turn = random.pick(undoable(walk));
      const name = `Undo turn ${thread.turns.indexOf(turn) + 1}`;
      turn.undone = [...turn.changes].every(([path, { after }]) => world.read(path) === after);
      walk.details.push(name, turn.undone ? "it must succeed" : "it must be refused");
      const changes = await openTab(page, "Changes");
      await press(changes, new RegExp(`^${name}$`));
      await press(changes, /^Undo$/);
      await expect(changes.locator(".notice").first()).toContainText(turn.undone ? "Undone:" : /changed/);
      if (turn.undone) for (const [path, { before }] of turn.changes) world.write(path, before);
      await openTab(page, "Files");
    },
  },
};

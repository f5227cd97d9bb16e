// A reviewer's work on the requests that wait.

import type { Locator } from "@playwright/test";
import { approval } from "../harness";
import { press } from "./click";
import type { Step, Walk } from "./walk";
import type { Request } from "./world";

const undecided = ({ thread }: Walk): Request[] => thread.requests.filter(({ choice }) => !choice);
const decided = ({ thread }: Walk): Request[] => thread.requests.filter(({ choice }) => choice);
const editable = (walk: Walk): Request[] => undecided(walk).filter(({ proposed }) => proposed !== null);

/** Returns a step that works on one of the requests. */
function onOne(
  weight: number,
  among: (walk: Walk) => Request[],
  work: (walk: Walk, request: Request, card: Locator) => Promise<void>,
): Step {
  return {
    weight: (walk) => (among(walk).length > 0 ? weight : 0),
    take(walk) {
      const request = walk.random.pick(among(walk));
      walk.details.push(request.path);
      return work(walk, request, approval(walk.page).getByRole("article").nth(walk.thread.requests.indexOf(request)));
    },
  };
}

/** Works out what the decisions do, with `rest` for the requests that have none. */
function resume({ thread, world, details }: Walk, rest: Request["choice"]): void {
  details.push(JSON.stringify(thread.requests));
  for (const { call, path, proposed, base, reason, edited, choice = rest } of thread.requests) {
    if (choice === "Reject") {
      thread.results.set(call, reason || "reject");
      if (proposed === null) thread.turn.kept.add(path);
    } else if (world.read(path) === base) {
      world.writeInTurn(thread.turn, path, edited ?? proposed);
    } // Otherwise the file is no longer the one that the reviewer was shown, and must stay as it is.
  }
  thread.requests = [];
  thread.state = "running";
}

const choose = ({ random }: Walk) => (random.oneIn(3) ? "Reject" : "Approve");

export const reviewSteps: Record<string, Step> = {
  "type a reason": onOne(12, undecided, async ({ world }, request, card) => {
    request.reason = world.word("reason");
    await card.getByRole("textbox", { name: "Reason" }).fill(request.reason);
  }),

  "edit a request": onOne(14, editable, async ({ world }, request, card) => {
    if (request.edited === undefined) await press(card, "Edit first");
    request.edited = world.word("edited");
    await card.getByRole("textbox", { name: "content" }).fill(request.edited);
  }),

  "decide a request": onOne(18, undecided, async (walk, request, card) => {
    request.choice = choose(walk);
    walk.details.push(request.choice);
    await press(card, new RegExp(`^${request.choice}`));
    if (walk.thread.requests.length === 1) resume(walk, undefined);
  }),

  "change a decision": onOne(4, decided, async (_, request, card) => {
    request.choice = undefined;
    await press(card, /^Change$/);
  }),

  "decide the rest": {
    weight: (walk) => (walk.thread.requests.length < 2 ? 0 : undecided(walk).length > 0 ? 14 : 40),
    async take(walk) {
      const rest = choose(walk);
      const some = decided(walk).length > 0 ? "the rest" : "all";
      const button = undecided(walk).length > 0 ? `${rest} ${some}` : "Send decisions";
      walk.details.push(button);
      await press(approval(walk.page), button);
      resume(walk, rest);
    },
  },
};

// A seeded random walk through the page. WALK_STEPS and WALK_SEED choose another one.

import { keyFor, needsApproval, test } from "./harness";
import { agentSteps } from "./walk/agent";
import { check } from "./walk/checks";
import { editorSteps } from "./walk/editor";
import { enter, navigationSteps } from "./walk/navigation";
import { Provider } from "./walk/provider";
import { reviewSteps } from "./walk/review";
import { Walk } from "./walk/walk";
import { heldPaths, users } from "./walk/world";

function setting(name: string, usual: number): number {
  const text = process.env[name] ?? String(usual);
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new Error(`${name} must be a whole number from 1 to 999999999.`);
  return Number(text);
}

const length = setting("WALK_STEPS", 200);
const seed = setting("WALK_SEED", 2); // its first 200 steps are of every kind
const steps = Object.entries({ ...agentSteps, ...reviewSteps, ...editorSteps, ...navigationSteps });

test(`a random walk of ${length} steps, with the seed ${seed}`, async ({ page, paddock }) => {
  // Each wait has its own limit, so this one only needs to be out of the way.
  test.setTimeout(Math.min(240_000 + length * 6000, 2 ** 31 - 1));
  const provider = new Provider();
  const walk = new Walk(seed, page, paddock, provider);
  const trail: string[] = [];
  const counts: Record<string, number> = {};
  try {
    const model = { name: "openai-compatible:walk", context_window: 1_000_000, stall_timeout: "24h" };
    for (const [path, text] of walk.world.disk) paddock.write({ [`project${path}`]: text });
    await paddock.serve(
      {
        model: { ...model, base_url: await provider.listen() },
        mounts: { "/": { disk: "project" } },
        permissions: [needsApproval(...heldPaths)],
        server: { keys: users.map((user) => keyFor(user)) },
      },
      {},
    );
    await page.goto(paddock.url);
    await enter(walk);
    await check(walk);

    let lap = Date.now();
    for (let n = 1; n <= length; n++) {
      const [name, step] = walk.random.pick(
        steps.flatMap((entry) => Array.from({ length: entry[1].weight(walk) }, () => entry)),
      );
      counts[name] = (counts[name] ?? 0) + 1;
      const line = `${n}. ${walk.user.name}, tab ${walk.tab.id}, ${walk.thread.name} (${walk.thread.state}): ${name}`;
      trail.push(line);
      walk.details = [];
      walk.thread.steps++;
      await step.take(walk).finally(() => trail.splice(-1, 1, [line, ...walk.details].join("; ")));
      await walk.sendQueued();
      await check(walk);
      if (n % 500 === 0) {
        console.log(`${n} steps; the last 500 took ${Math.round((Date.now() - lap) / 500)} ms each`);
        lap = Date.now();
      }
    }
    if (process.env.WALK_STEPS) console.log(counts);
  } catch (error) {
    console.log(`The walk failed. To repeat it: WALK_SEED=${seed} WALK_STEPS=${Math.max(trail.length, 1)}`);
    console.log(trail.slice(-30).join("\n"));
    throw error;
  } finally {
    await paddock.stop();
    provider.close();
  }
});

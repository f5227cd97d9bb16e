import assert from "node:assert/strict";
import { test } from "node:test";
import { AGENT, APPROVE, REPORT, begin, resume, say, texts } from "./desk.js";
import { withEachSDK } from "./sdks.js";

const keys = { PILOT_KEY: crypto.randomUUID(), COPILOT_KEY: crypto.randomUUID(), CHIEF_KEY: crypto.randomUUID() };

withEachSDK(
  ({ server, connect }) => {
    const [pilot, copilot, chief] = Object.values(keys).map((key) => () => connect(key));

    test("a missing or wrong key is a 401", async () => {
      await assert.rejects(connect().threads.create(), { status: 401 });
      await assert.rejects(connect(crypto.randomUUID()).threads.search(), { status: 401 });
    });

    test("a user does not see another's thread", async () => {
      const { thread } = await begin(pilot(), "Dispatch.");
      const [{ run_id: run }] = await pilot().runs.list(thread);
      const other = copilot();
      for (const call of [
        () => other.threads.get(thread),
        () => other.threads.getState(thread),
        () => other.threads.getHistory(thread),
        () => other.threads.copy(thread),
        () => other.threads.delete(thread),
        () => other.runs.join(thread, run),
        () => other.runs.wait(thread, AGENT, { input: say("Hello.") }),
        () => resume(other, thread, APPROVE),
      ]) {
        await assert.rejects(call, { status: 404 }, String(call));
      }
      assert.deepEqual(await other.threads.search({ ids: [thread] }), []);
      assert.equal((await pilot().threads.get(thread)).status, "interrupted");
    });

    test("per-user files and store items are each user's own", async () => {
      await begin(pilot(), "Write my log.");
      const lastWord = async (client) => texts((await begin(client, "Read my log.")).values.messages).at(-1);
      assert.deepEqual([await lastWord(pilot()), await lastWord(copilot())], ["Found.", "No log."]);
      await pilot().store.putItem(["prefs"], "units", { height: "feet" });
      assert.deepEqual((await copilot().store.searchItems(["prefs"])).items, []);
    });

    test("a reviewer approves, and the audit log names them", async () => {
      const { thread } = await begin(pilot(), "Dispatch.");
      assert.ok((await resume(chief(), thread, APPROVE)).files[REPORT]);
      const approvals = server.audit(thread).filter((line) => line.event === "review");
      assert.deepEqual(
        approvals.map((line) => [line.args.file_path, line.decision, line.user]),
        [[REPORT, "approve", "chief"]],
      );
    });
  },
  "keys.yaml",
  keys,
);

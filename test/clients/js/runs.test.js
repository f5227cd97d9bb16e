import assert from "node:assert/strict";
import { test } from "node:test";
import { AGENT, COUNT, begin, collect, dataOf, eventually, say, stall, texts } from "./desk.js";
import { withEachSDK } from "./sdks.js";

withEachSDK(({ version, server, connect }) => {
  const statusOf = async (thread, run) => (await connect().runs.get(thread, run)).status;
  const transcript = async (thread) => texts((await connect().threads.getState(thread)).values.messages ?? []);
  const second = (thread, multitaskStrategy) =>
    connect().runs.create(thread, AGENT, { input: say("Hello."), multitaskStrategy });

  test("a background run can be joined, listed and deleted", async () => {
    const client = connect();
    const { thread_id: thread } = await client.threads.create();
    const { run_id: run } = await client.runs.create(thread, AGENT, {
      input: say("Count."),
      metadata: { flight: "N1" },
    });
    assert.deepEqual(texts((await client.runs.join(thread, run)).messages), ["Count.", COUNT]);
    const [listed] = await client.runs.list(thread);
    assert.deepEqual([listed.run_id, listed.status, listed.metadata.flight], [run, "success", "N1"]);
    await client.runs.delete(thread, run);
    await assert.rejects(client.runs.get(thread, run), { status: 404 });
  });

  test("a threadless run leaves no thread", async () => {
    const client = connect();
    const before = await client.threads.count();
    assert.deepEqual(texts((await client.runs.wait(null, AGENT, { input: say("Hello.") })).messages), [
      "Hello.",
      "Roger.",
    ]);
    const frames = await collect(client.runs.stream(null, AGENT, { input: say("Hello.") }));
    assert.deepEqual(texts(dataOf(frames, "values").at(-1).messages), ["Hello.", "Roger."]);
    await eventually(async () => assert.equal(await client.threads.count(), before));
  });

  test("an unknown thread or assistant is a 404, unless the run may create the thread", async () => {
    const client = connect();
    const thread = crypto.randomUUID();
    await assert.rejects(client.runs.wait(thread, AGENT, { input: say("Hello.") }), { status: 404 });
    await client.runs.wait(thread, AGENT, { input: say("Hello."), ifNotExists: "create" });
    await assert.rejects(client.runs.wait(thread, "nobody", { input: say("Hello.") }), { status: 404 });
    assert.deepEqual(await transcript(thread), ["Hello.", "Roger."]);
  });

  test("cancelling frees the thread, and is harmless twice", async () => {
    const client = connect();
    const { thread, run } = await stall(client);
    assert.equal((await client.threads.get(thread)).status, "busy");
    await client.runs.cancel(thread, run, true);
    assert.equal(await statusOf(thread, run), "interrupted");
    assert.equal((await client.threads.get(thread)).status, "idle");
    await client.runs.cancel(thread, run, true);
    assert.equal(texts((await client.runs.wait(thread, AGENT, { input: say("Hello.") })).messages).at(-1), "Roger.");
  });

  test("cancelling with rollback removes the input", async () => {
    const { thread, run } = await stall(connect());
    await connect().runs.cancel(thread, run, true, "rollback");
    assert.deepEqual(await transcript(thread), []);
  });

  test("disconnecting cancels a run only if it asked for that", async () => {
    const kept = await stall(connect(), { onDisconnect: "continue" });
    const dropped = await stall(connect(), { onDisconnect: "cancel" });
    kept.hangUp();
    dropped.hangUp();
    await eventually(async () => assert.equal(await statusOf(dropped.thread, dropped.run), "interrupted"));
    assert.equal(await statusOf(kept.thread, kept.run), "running");
    await connect().runs.cancel(kept.thread, kept.run, true);
  });

  test("reject refuses a second run and a state update", async () => {
    const { thread, run } = await stall(connect());
    await assert.rejects(second(thread, "reject"), { status: 409 });
    await assert.rejects(connect().threads.updateState(thread, { values: { files: { "/a.txt": "a" } } }), {
      status: 409,
    });
    assert.equal(await statusOf(thread, run), "running");
    await connect().runs.cancel(thread, run, true);
  });

  test("enqueue waits its turn", async () => {
    const { thread, run } = await stall(connect());
    const { run_id: queued } = await second(thread, "enqueue");
    assert.deepEqual([await statusOf(thread, run), await statusOf(thread, queued)], ["running", "pending"]);
    await connect().runs.cancel(thread, run);
    assert.deepEqual(texts((await connect().runs.join(thread, queued)).messages).slice(-2), ["Hello.", "Roger."]);
  });

  test("interrupt stops the first run and keeps its input", async () => {
    const { thread, run } = await stall(connect());
    const said = texts((await connect().runs.join(thread, (await second(thread, "interrupt")).run_id)).messages);
    assert.deepEqual([said[0], ...said.slice(-2)], ["Stall.", "Hello.", "Roger."]);
    assert.equal(await statusOf(thread, run), "interrupted");
  });

  test("rollback removes the first run and its input", async () => {
    const { thread, run } = await stall(connect());
    const values = await connect().runs.join(thread, (await second(thread, "rollback")).run_id);
    assert.deepEqual(texts(values.messages), ["Hello.", "Roger."]);
    await assert.rejects(connect().runs.get(thread, run), { status: 404 });
  });

  test("runs that a crash aborted resume at the next start", async () => {
    const { thread, run, hangUp } = await stall(connect(), { onDisconnect: "continue" });
    const { run_id: queued } = await second(thread, "enqueue");
    hangUp();
    await server.stop("SIGKILL");
    await server.start();
    await eventually(async () => assert.equal(await statusOf(thread, run), "running"));
    await connect().runs.cancel(thread, run, true);
    const said = texts((await connect().runs.join(thread, queued)).messages);
    assert.deepEqual(
      said.filter((text) => !text.startsWith("Stand")),
      ["Stall.", "Hello.", "Roger."],
    );
  });

  if (version !== "1.0.3") {
    test("an open stream reconnects by itself after a restart", async () => {
      const { thread_id: thread } = await connect().threads.create();
      const request = {
        input: say("Stall."),
        streamMode: "messages-tuple",
        streamResumable: true,
        onDisconnect: "continue",
      };
      const stream = connect().runs.stream(thread, AGENT, request);
      const { run_id: run } = (await stream.next()).value.data;
      assert.equal((await stream.next()).value.event, "messages");
      await server.stop("SIGTERM");
      await server.start();
      const [again] = dataOf(await collect(stream, ({ event }) => event === "messages"), "messages");
      assert.deepEqual([again[0].content, again[1].run_id], ["Stand ", run]);
      await connect().runs.cancel(thread, run, true);
    });
  }

  test("a cron runs its input", async () => {
    const client = connect();
    const { thread_id: thread } = await client.threads.create();
    const cron = await client.crons.createForThread(thread, AGENT, { schedule: "* * * * * *", input: say("Hello.") });
    await eventually(async () => assert.deepEqual((await transcript(thread)).slice(0, 2), ["Hello.", "Roger."]));
    await client.crons.delete(cron.cron_id);
  });

  test("crons are created, found and deleted", async () => {
    const client = connect();
    const { thread } = await begin(client, "Hello.");
    const request = { schedule: "0 6 29 2 *", input: say("Count.") };
    const own = await client.crons.createForThread(thread, AGENT, request);
    const loose = await client.crons.create(AGENT, request);
    assert.equal(await client.crons.count(), 2);
    const [found, ...others] = await client.crons.search({ threadId: thread });
    assert.deepEqual([found.cron_id, found.schedule, others], [own.cron_id, request.schedule, []]);
    assert.match(found.next_run_date, /-02-29T06:00:00/);
    await assert.rejects(client.crons.create(AGENT, { schedule: "often" }), { status: 422 });
    for (const cron of [own, loose]) await client.crons.delete(cron.cron_id);
    assert.deepEqual(await client.crons.search(), []);
  });
});

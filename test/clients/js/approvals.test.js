import assert from "node:assert/strict";
import { test } from "node:test";
import { AGENT, APPROVE, NOTE, REPORT, asked, begin, collect, contents, dataOf, resume, say, texts } from "./desk.js";
import { withEachSDK } from "./sdks.js";

const lastResult = (values) => values.messages.findLast((message) => message.type === "tool");
const editTo = (args, key = "edited_action") => ({
  decisions: [{ type: "edit", [key]: { name: "write_file", args } }],
});

async function assertPaused(client, thread, interrupt) {
  const state = await client.threads.getState(thread);
  assert.deepEqual(
    state.tasks.flatMap((task) => task.interrupts.map(({ id }) => id)),
    [interrupt.id],
  );
  assert.equal((await client.threads.get(thread)).status, "interrupted");
  for (const path of asked(interrupt)) assert.equal(state.values.files[path], undefined);
}

withEachSDK(({ server, connect }) => {
  test("a note is written at once, and a report waits for approval", async () => {
    const client = connect();
    const { thread_id: thread } = await client.threads.create();
    const streamMode = ["values", "updates", "messages-tuple", "custom"];
    const frames = await collect(client.runs.stream(thread, AGENT, { input: say("Dispatch."), streamMode }));

    const states = dataOf(frames, "values");
    assert.ok(
      states.some((values) => values.files[NOTE] && !values.__interrupt__),
      "the note comes before the pause",
    );
    const paused = states.at(-1);
    assert.deepEqual(contents(paused), { [NOTE]: "KASE: 7838 ft\n" });
    assert.deepEqual(paused.todos, [{ content: "File the report", status: "in_progress" }]);
    const [interrupt] = paused.__interrupt__;
    assert.deepEqual(dataOf(frames, "updates").at(-1), { __interrupt__: [interrupt] });
    assert.match(interrupt.id, /^[0-9a-f]{32}$/);
    assert.deepEqual(interrupt.value.action_requests[0].args, { file_path: REPORT, content: "KASE is high.\n" });
    assert.deepEqual(interrupt.value.review_configs[0].allowed_decisions, ["approve", "edit", "reject", "respond"]);
    await assertPaused(client, thread, interrupt);
    assert.deepEqual(
      (await client.runs.list(thread)).map((run) => run.status),
      ["success"],
    );
    assert.equal(Object.values((await client.threads.get(thread)).interrupts).flat()[0].id, interrupt.id);

    const rest = await collect(client.runs.stream(thread, AGENT, { command: { resume: APPROVE }, streamMode }));
    const final = dataOf(rest, "values").at(-1);
    assert.equal(contents(final)[REPORT], "KASE is high.\n");
    assert.equal(final.__interrupt__, undefined);
    const state = await client.threads.getState(thread);
    assert.deepEqual([state.values.messages, contents(state.values)], [final.messages, contents(final)]);
    assert.deepEqual([state.next, state.tasks], [[], []]);
    assert.equal((await client.threads.get(thread)).status, "idle");
  });

  for (const key of ["edited_action", "editedAction"]) {
    test(`${key} runs the reviewer's arguments`, async () => {
      const { thread } = await begin(connect(), "Dispatch.");
      const values = await resume(connect(), thread, editTo({ file_path: "/reports/new.md", content: "Mine." }, key));
      assert.deepEqual(contents(values), { [NOTE]: "KASE: 7838 ft\n", "/reports/new.md": "Mine." });
    });
  }

  test("an edit cannot reach a denied path", async () => {
    const { thread } = await begin(connect(), "Dispatch.");
    const values = await resume(connect(), thread, editTo({ file_path: "/vault/a.md", content: "Mine." }));
    assert.deepEqual(Object.keys(values.files), [NOTE]);
    assert.equal(lastResult(values).status, "error");
  });

  for (const [type, status, lastWord] of [
    ["reject", "error", "Not filed."],
    ["respond", "success", "Done."],
  ]) {
    test(`${type} writes nothing and tells the model why`, async () => {
      const { thread } = await begin(connect(), "Dispatch.");
      const values = await resume(connect(), thread, { decisions: [{ type, message: "It went by radio." }] });
      assert.deepEqual(Object.keys(values.files), [NOTE]);
      assert.equal(lastResult(values).status, status);
      assert.match(lastResult(values).content, /It went by radio\./);
      assert.equal(texts(values.messages).at(-1), lastWord);
    });
  }

  test("each call of one turn gets its own decision", async () => {
    const { thread, interrupt } = await begin(connect(), "Both at once.");
    assert.deepEqual(asked(interrupt), ["/reports/first.md", "/reports/second.md"]);
    const values = await resume(connect(), thread, { decisions: [{ type: "reject" }, { type: "approve" }] });
    assert.deepEqual(contents(values), { "/reports/second.md": "second" });
  });

  test("a bad resume is a 422, and a good one still works", async () => {
    const client = connect();
    const { thread, interrupt } = await begin(client, "Dispatch.");
    for (const shapeless of [[{ type: "approve" }], "approve", true, { type: "approve" }, { decisions: [] }]) {
      await assert.rejects(resume(client, thread, shapeless), { status: 422, message: /decisions.*type.*approve/ });
    }
    for (const decisions of [[{ type: "accept" }], [{ type: "edit" }], [{ type: "approve" }, { type: "approve" }]]) {
      const stream = client.runs.stream(thread, AGENT, { command: { resume: { decisions } } });
      await assert.rejects(collect(stream), { status: 422 });
    }
    await assertPaused(client, thread, interrupt);
    assert.equal((await client.runs.list(thread)).length, 1);
    assert.ok((await resume(client, thread, { [interrupt.id]: APPROVE })).files[REPORT]);
  });

  const refused = (error) => [409, 422].includes(error.status);

  test("a stale id approves nothing", async () => {
    const client = connect();
    const { thread, interrupt: first } = await begin(client, "One after another.");
    const [second] = (await resume(client, thread, { [first.id]: APPROVE })).__interrupt__;
    await assert.rejects(resume(client, thread, { [first.id]: APPROVE }), refused);
    await assert.rejects(resume(client, thread, { ["0".repeat(32)]: APPROVE }), refused);
    await assertPaused(client, thread, second);
  });

  test("a resume from a stale checkpoint approves nothing", async () => {
    const client = connect();
    const { thread } = await begin(client, "One after another.");
    const { checkpoint } = await client.threads.getState(thread);
    const click = () => client.runs.wait(thread, AGENT, { command: { resume: APPROVE }, checkpoint });
    const [second] = (await click()).__interrupt__;
    await assert.rejects(click(), refused);
    await assertPaused(client, thread, second);
  });

  test("a double click approves once", async () => {
    const client = connect();
    const { thread } = await begin(client, "One after another.");
    // The delay keeps the first click from reaching the next pause before the second arrives.
    const click = () => client.runs.create(thread, AGENT, { command: { resume: APPROVE }, afterSeconds: 1 });
    const clicks = await Promise.allSettled([click(), click()]);
    for (const { value, reason } of clicks) {
      if (value) await client.runs.join(thread, value.run_id);
      else assert.ok(refused(reason), reason);
    }
    const state = await client.threads.getState(thread);
    assert.deepEqual(contents(state.values), { "/reports/first.md": "first" });
    assert.deepEqual(asked(state.tasks[0].interrupts[0]), ["/reports/second.md"]);
  });

  test("a resume with nothing pending is refused", async () => {
    const { thread } = await begin(connect(), "Hello.");
    await assert.rejects(resume(connect(), thread, APPROVE), refused);
    assert.equal((await connect().threads.get(thread)).status, "idle");
  });

  test("a new message withdraws the pending call", async () => {
    const { thread } = await begin(connect(), "Dispatch.");
    const values = await connect().runs.wait(thread, AGENT, { input: say("Never mind.") });
    assert.deepEqual(texts(values.messages).slice(-2), ["Never mind.", "Roger."]);
    assert.equal(values.files[REPORT], undefined);
    assert.equal((await connect().threads.get(thread)).status, "idle");
  });

  test("goto cannot skip a pause", async () => {
    const { thread, interrupt } = await begin(connect(), "Dispatch.");
    const skip = connect().runs.wait(thread, AGENT, { command: { goto: "__end__", update: null } });
    await assert.rejects(skip, { status: 422, message: /goto/ });
    await assertPaused(connect(), thread, interrupt);
  });

  test("a request cannot switch approvals off", async () => {
    const off = { interruptOn: {}, interrupt_on: {}, permissions: [] };
    const values = await connect().runs.wait(null, AGENT, {
      input: say("Dispatch."),
      context: off,
      config: { configurable: off },
    });
    assert.deepEqual(asked(values.__interrupt__[0]), [REPORT]);
  });

  for (const signal of ["SIGTERM", "SIGKILL"]) {
    test(`a pause survives ${signal}`, async () => {
      const { thread, interrupt } = await begin(connect(), "Dispatch.");
      await server.stop(signal);
      await server.start();
      await assertPaused(connect(), thread, interrupt);
      assert.deepEqual(Object.keys((await resume(connect(), thread, APPROVE)).files), [NOTE, REPORT]);
    });
  }
});

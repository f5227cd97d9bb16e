import assert from "node:assert/strict";
import { test } from "node:test";
import { AGENT, APPROVE, COUNT, NOTE, asked, collect, contents, dataOf, say, texts } from "./desk.js";
import { withEachSDK } from "./sdks.js";

const words = (frames) =>
  dataOf(frames, "messages")
    .map(([chunk]) => chunk.content)
    .join("");

withEachSDK(({ connect }) => {
  async function stream(prompt, options, last) {
    const { thread_id: thread } = await connect().threads.create();
    const frames = await collect(connect().runs.stream(thread, AGENT, { input: say(prompt), ...options }), last);
    assert.equal(frames[0].event, "metadata");
    return { thread, run: frames[0].data.run_id, frames };
  }

  test("chunks add up to the final message, under its id", async () => {
    const { thread, run, frames } = await stream("Count.", { streamMode: ["messages-tuple", "values"] });
    const reply = dataOf(frames, "values").at(-1).messages.at(-1);
    assert.equal(reply.content, COUNT);
    assert.deepEqual(reply.usage_metadata, { input_tokens: 12, output_tokens: 8, total_tokens: 20 });
    assert.equal(words(frames), COUNT);
    for (const [chunk, origin] of dataOf(frames, "messages")) {
      assert.deepEqual(
        [chunk.id, origin.run_id, origin.thread_id, origin.langgraph_node],
        [reply.id, run, thread, "model"],
      );
    }
  });

  test("a word arrives before its reply has ended", async () => {
    const { thread, run, frames } = await stream(
      "Stall.",
      { streamMode: "messages-tuple" },
      (frame) => frame.event === "messages",
    );
    assert.equal(words(frames), "Stand ");
    await connect().runs.cancel(thread, run, true);
  });

  test("the messages mode sends a growing reply", async () => {
    const { frames } = await stream("Count.", { streamMode: "messages" });
    const partials = dataOf(frames, "messages/partial").flat();
    for (const partial of partials) assert.ok(COUNT.startsWith(partial.content), partial.content);
    assert.equal(partials.at(-1).content, COUNT);
    assert.ok(dataOf(frames, "messages/metadata").some((origins) => partials[0].id in origins));
  });

  test("updates name the step and what it changed", async () => {
    const { frames } = await stream("Dispatch.", { streamMode: "updates" });
    const tools = dataOf(frames, "updates").flatMap((update) => update.tools ?? []);
    assert.deepEqual(
      tools.flatMap((update) => Object.keys(update.files ?? {})),
      [NOTE],
    );
    assert.equal(tools.find((update) => update.todos).todos[0].content, "File the report");
    assert.deepEqual(dataOf(frames, "values"), []);
  });

  test("tasks start and finish, and checkpoints can be read back", async () => {
    const { thread, frames } = await stream("Count.", { streamMode: ["tasks", "checkpoints"] });
    const [started, finished] = dataOf(frames, "tasks").filter((task) => task.name === "model");
    assert.equal(started.id, finished.id);
    assert.deepEqual(texts(finished.result.messages), [COUNT]);
    assert.ok(dataOf(frames, "checkpoints").length >= 2);
    for (const { config, values } of dataOf(frames, "checkpoints")) {
      const state = await connect().threads.getState(thread, config.configurable.checkpoint_id);
      assert.deepEqual(state.values.messages, values.messages);
    }
  });

  test("a mode that is not served is refused by name", async () => {
    await assert.rejects(stream("Hello.", { streamMode: "events" }), { status: 422, message: /events/ });
  });

  test("each subagent streams under a namespace of its own", async () => {
    const { thread, frames } = await stream("Send two clerks.", {
      streamMode: ["values", "messages-tuple"],
      streamSubgraphs: true,
    });
    const children = new Map(
      frames
        .filter(({ event }) => event.startsWith("values|"))
        .map(({ event, data }) => [event.slice("values|".length), data]),
    );
    const errands = [...children.values()].map(({ messages }) => [messages[0].content, messages.at(-1).content]);
    assert.deepEqual(Object.fromEntries(errands), {
      "Check the wind.": "The wind is calm.",
      "Check the fuel.": "The tanks are full.",
    });
    for (const [namespace, { messages }] of children) {
      assert.match(namespace, /^tools:[^|]+$/);
      assert.ok(dataOf(frames, `messages|${namespace}`).some(([chunk]) => chunk.id === messages.at(-1).id));
      const [saved] = await connect().threads.getHistory(thread, {
        checkpoint: { checkpoint_ns: namespace },
        limit: 1,
      });
      assert.deepEqual(saved.values.messages, messages);
    }
    const root = dataOf(frames, "values").at(-1);
    assert.deepEqual(
      root.messages.map((message) => message.type),
      ["human", "ai", "tool", "tool", "ai"],
    );
    assert.deepEqual(contents(root), { "/notes/wind.md": "calm" });
  });

  test("subagents stay out of a stream that did not ask for them", async () => {
    const { frames } = await stream("Send two clerks.", { streamMode: ["values", "updates", "messages-tuple"] });
    assert.deepEqual(
      frames.filter(({ event }) => event.includes("|")),
      [],
    );
    assert.deepEqual(contents(dataOf(frames, "values").at(-1)), { "/notes/wind.md": "calm" });
  });

  test("a subagent's approval is answered at the root", async () => {
    const { thread, frames } = await stream("Have a clerk file it.", { streamSubgraphs: true });
    const pauses = frames.filter(({ data }) => data.__interrupt__);
    assert.deepEqual(
      pauses.map(({ event }) => event.split(":")[0]),
      ["values|tools", "values"],
    );
    assert.deepEqual(asked(pauses[1].data.__interrupt__[0]), ["/reports/plan.md"]);
    const rest = await collect(
      connect().runs.stream(thread, AGENT, { command: { resume: APPROVE }, streamSubgraphs: true }),
    );
    assert.equal(texts(dataOf(rest, pauses[0].event).at(-1).messages).at(-1), "The plan is filed.");
    assert.deepEqual(contents(dataOf(rest, "values").at(-1)), { "/reports/plan.md": "direct" });
  });

  const resumable = { streamMode: ["messages-tuple", "values"], streamResumable: true, onDisconnect: "continue" };

  test("Last-Event-ID resumes a broken stream without a gap or a repeat", async () => {
    const { thread, run, frames } = await stream("Count.", resumable, (frame) => frame.event === "messages");
    const rest = await collect(
      connect().runs.joinStream(thread, run, { lastEventId: frames.at(-1).id, streamMode: resumable.streamMode }),
    );
    assert.equal(words([...frames, ...rest]), COUNT);
    assert.equal(texts(dataOf(rest, "values").at(-1).messages).at(-1), COUNT);
  });

  test("a finished run replays from any frame", async () => {
    const { thread, run, frames } = await stream("Dispatch.", resumable);
    const numbered = (list) => list.filter(({ event }) => event !== "end");
    const replay = async (lastEventId) =>
      numbered(await collect(connect().runs.joinStream(thread, run, { lastEventId })));
    const sent = numbered(frames);
    assert.deepEqual(await replay("-1"), sent);
    for (const [at, { id }] of sent.entries()) assert.deepEqual(await replay(id), sent.slice(at + 1));
  });
});

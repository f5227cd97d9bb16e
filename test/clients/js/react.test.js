// @langchain/react speaks only the commands protocol.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { mount } from "./hooks.js";
import { useMessages, useStream } from "@langchain/react";
import { useState } from "react";
import { AGENT, APPROVE, COUNT, NOTE, REPORT, SUITE, asked, contents, eventually, say, texts } from "./desk.js";
import { serve } from "./server.js";

describe("@langchain/react", SUITE, () => {
  const server = serve();

  async function open(thread = null, useMore = () => ({})) {
    const page = await mount(() => {
      const [threadId, onThreadId] = useState(thread);
      const stream = useStream({ apiUrl: server.url, assistantId: AGENT, threadId, onThreadId });
      return { ...stream, ...useMore(stream) };
    });
    page.says = (...want) => page.settles(({ messages }) => assert.deepEqual(texts(messages), want));
    page.asks = (path) => page.settles(({ interrupts }) => assert.deepEqual(interrupts.flatMap(asked), [path]));
    page.ends = (text) => page.settles(({ messages }) => assert.equal(texts(messages).at(-1), text));
    return page;
  }

  async function paused(prompt = "Dispatch.", path = REPORT) {
    const page = await open();
    page.stream.submit(say(prompt));
    await page.asks(path);
    return page;
  }

  test("files, todos, tool calls and an approval", async () => {
    const page = await paused();
    assert.deepEqual(Object.keys(page.stream.values.files), [NOTE]);
    assert.equal(page.stream.values.todos[0].content, "File the report");
    await page.stream.respond(APPROVE);
    const done = await page.ends("Done.");
    assert.equal(contents(done.values)[REPORT], "KASE is high.\n");
    assert.deepEqual([done.interrupts, done.error], [[], undefined]);
    assert.deepEqual(
      done.toolCalls.map(({ name, status }) => `${name} ${status}`),
      ["write_todos finished", "write_file finished", "write_file finished"],
    );
    const { values } = await done.client.threads.getState(done.threadId);
    assert.deepEqual(
      done.messages.map(({ id }) => id),
      values.messages.map(({ id }) => id),
    );
  });

  for (const [decision, lastWord, content] of [
    [
      { type: "edit", edited_action: { name: "write_file", args: { file_path: REPORT, content: "Mine." } } },
      "Done.",
      "Mine.",
    ],
    [{ type: "reject", message: "Too short." }, "Not filed.", undefined],
    [{ type: "respond", message: "It went by radio." }, "Done.", undefined],
  ]) {
    test(decision.type, async () => {
      const page = await paused();
      await page.stream.respond({ decisions: [decision] });
      assert.equal(contents((await page.ends(lastWord)).values)[REPORT], content);
    });
  }

  test("a bad or stale answer is refused, and the pause can still be answered", async () => {
    const page = await paused("One after another.", "/reports/first.md");
    const interruptId = page.stream.interrupt.id;
    await assert.rejects(page.stream.respond([{ type: "approve" }]), /decisions/);
    await page.stream.respond(APPROVE, { interruptId });
    await page.asks("/reports/second.md");
    await assert.rejects(page.stream.respond(APPROVE, { interruptId }));
    const { values } = await page.stream.client.threads.getState(page.stream.threadId);
    assert.deepEqual(contents(values), { "/reports/first.md": "first" });
  });

  test("a pause is answered after a restart and a reload", async () => {
    const first = await paused();
    first.close();
    await server.stop("SIGKILL");
    await server.start();
    const page = await open(first.stream.threadId);
    const { interrupt } = await page.asks(REPORT);
    await page.stream.respond(APPROVE, { interruptId: interrupt.id });
    assert.ok((await page.ends("Done.")).values.files[REPORT]);
  });

  test("a reloaded page continues the conversation, with no answered interrupt", async () => {
    const first = await paused();
    await first.stream.respond(APPROVE);
    const said = texts((await first.ends("Done.")).messages);
    first.close();
    const page = await open(first.stream.threadId);
    await page.says(...said);
    page.stream.submit(say("Count."));
    assert.deepEqual((await page.says(...said, "Count.", COUNT)).interrupts, []);
  });

  test("a word shows before its reply has ended, also after a reload, and stop cancels the run", async () => {
    const standsBy = ({ messages, isLoading }) =>
      assert.deepEqual([texts(messages), isLoading], [["Stall.", "Stand "], true]);
    const page = await open();
    page.stream.submit(say("Stall."));
    const { client, threadId } = await page.shows(standsBy);
    await (await open(threadId)).shows(standsBy);
    await page.stream.stop();
    await eventually(async () =>
      assert.deepEqual(
        (await client.runs.list(threadId)).map((run) => run.status),
        ["interrupted"],
      ),
    );
    page.stream.submit(say("Hello."));
    await page.ends("Roger.");
  });

  test("forking replaces what came after the checkpoint", async () => {
    const page = await open();
    page.stream.submit(say("Hello."));
    const { client, threadId } = await page.says("Hello.", "Roger.");
    const { checkpoint } = await client.threads.getState(threadId);
    page.stream.submit(say("Again."));
    await page.says("Hello.", "Roger.", "Again.", "Roger.");
    page.stream.submit(say("Count."), { forkFrom: checkpoint.checkpoint_id });
    await page.says("Hello.", "Roger.", "Count.", COUNT);
  });

  const useFirstChild = (stream) => ({ child: useMessages(stream, [...stream.subagents.values()][0]) });
  const clerks = ({ subagents }) => [...subagents.values()].map(({ name, status }) => `${name} ${status}`);

  test("a subagent's words show while it works, apart from its parent's", async () => {
    const page = await open(null, useFirstChild);
    page.stream.submit(say("Keep a clerk waiting."));
    const busy = await page.shows(({ child }) => assert.deepEqual(texts(child), ["Stall.", "Stand "]));
    assert.deepEqual([clerks(busy), busy.messages.length], [["clerk running"], 2]);
    await busy.stop();
  });

  test("finished subagents keep their messages after a reload", async () => {
    const first = await open();
    first.stream.submit(say("Send two clerks."));
    assert.deepEqual(clerks(await first.ends("Both are back.")), ["clerk complete", "clerk complete"]);
    const page = await open(first.stream.threadId, useFirstChild);
    const reloaded = await page.settles(({ child }) => assert.equal(texts(child).at(-1), "The wind is calm."));
    assert.deepEqual(clerks(reloaded), ["clerk complete", "clerk complete"]);
  });

  test("a subagent's approval reaches the page", async () => {
    const page = await paused("Have a clerk file it.", "/reports/plan.md");
    await page.stream.respond(APPROVE);
    assert.deepEqual(contents((await page.ends("The clerk is back.")).values), { "/reports/plan.md": "direct" });
  });
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { mount } from "./hooks.js";
import { useState } from "react";
import { useStream as useOldest } from "sdk-1.0/react";
import { useStream as useNewest } from "sdk-1.17/react";
import { AGENT, APPROVE, COUNT, NOTE, REPORT, asked, begin, contents, eventually, say, texts } from "./desk.js";
import { withEachSDK } from "./sdks.js";

withEachSDK(({ version, connect }) => {
  const useStream = version === "1.0.3" ? useOldest : useNewest;

  async function open(thread = null, options = {}) {
    const client = connect();
    const page = await mount(() => {
      const [threadId, onThreadId] = useState(thread);
      thread = threadId;
      return useStream({
        client,
        assistantId: AGENT,
        threadId,
        onThreadId,
        fetchStateHistory: true,
        reconnectOnMount: true,
        ...options,
      });
    });
    page.thread = () => thread;
    page.says = (...want) => page.settles(({ messages }) => assert.deepEqual(texts(messages), want));
    page.asks = (path) => page.settles(({ interrupt }) => assert.deepEqual(asked(interrupt), [path]));
    page.answer = (resume) => page.stream.submit(null, { command: { resume } });
    return page;
  }

  for (const fetchStateHistory of [true, false]) {
    test(`files, todos and an approval, ${fetchStateHistory ? "with" : "without"} history`, async () => {
      const page = await open(null, { fetchStateHistory });
      page.stream.submit(say("Dispatch."));
      const paused = await page.asks(REPORT);
      assert.deepEqual(Object.keys(paused.values.files), [NOTE]);
      assert.equal(paused.values.todos[0].content, "File the report");

      page.answer(APPROVE);
      const done = await page.settles(({ values }) => assert.equal(contents(values)[REPORT], "KASE is high.\n"));
      assert.deepEqual([done.interrupt, done.error], [undefined, undefined]);
      const { values } = await connect().threads.getState(page.thread());
      assert.deepEqual(
        done.messages.map(({ id }) => id),
        values.messages.map(({ id }) => id),
      );
    });
  }

  test("a reloaded page shows the pause, and a bad answer leaves it there", async () => {
    const page = await open((await begin(connect(), "Dispatch.")).thread, { onError() {} });
    await page.asks(REPORT);
    page.answer([{ type: "approve" }]);
    await page.settles(({ error }) => assert.match(error.message, /decisions/));
    await page.asks(REPORT);
    page.answer({ decisions: [{ type: "reject" }] });
    const done = await page.settles(({ messages }) => assert.equal(texts(messages).at(-1), "Not filed."));
    assert.equal(done.values.files[REPORT], undefined);
  });

  test("a double click does not approve the next write", async () => {
    const page = await open((await begin(connect(), "One after another.")).thread, { onError() {} });
    const { interrupt } = await page.asks("/reports/first.md");
    // 1.17 holds the second click back until the next pause, so only the id tells them apart.
    const answer = version === "1.0.3" ? APPROVE : { [interrupt.id]: APPROVE };
    await Promise.all([page.answer(answer), page.answer(answer)]);
    if (version !== "1.0.3") await page.shows(({ error }) => assert.ok(error));
    await page.asks("/reports/second.md");
    const { values } = await connect().threads.getState(page.thread());
    assert.deepEqual(contents(values), { "/reports/first.md": "first" });
  });

  test("a file saved beside the hook survives the hook's next answer and prompt", async () => {
    const { thread } = await begin(connect(), "Dispatch.");
    const page = await open(thread);
    await page.asks(REPORT);
    const save = (text) =>
      connect().threads.updateState(thread, { values: { files: { ...page.stream.values.files, [NOTE]: text } } });
    await save("First save.");
    page.answer(APPROVE);
    await page.settles(({ values }) =>
      assert.deepEqual(contents(values), { [NOTE]: "First save.", [REPORT]: "KASE is high.\n" }),
    );
    await save("Second save.");
    page.stream.submit(say("Hello."));
    const done = await page.settles(({ messages }) => assert.equal(texts(messages).at(-1), "Roger."));
    assert.equal(contents(done.values)[NOTE], "Second save.");
  });

  const before = (stream, at) => ({
    checkpoint: stream.getMessagesMetadata(stream.messages[at]).firstSeenState.parent_checkpoint,
  });

  test("editing a message makes a branch, and the old one can be shown again", async () => {
    const page = await open();
    page.stream.submit(say("Hello."));
    await page.says("Hello.", "Roger.");
    page.stream.submit(say("Again."));
    await page.says("Hello.", "Roger.", "Again.", "Roger.");
    page.stream.submit(say("Count."), before(page.stream, 2));
    const edited = await page.says("Hello.", "Roger.", "Count.", COUNT);
    const { branch, branchOptions } = edited.getMessagesMetadata(edited.messages[2]);
    assert.equal(branchOptions.length, 2);
    edited.setBranch(branchOptions.find((option) => option !== branch));
    await page.says("Hello.", "Roger.", "Again.", "Roger.");
  });

  test("the first message can be edited too", async () => {
    const page = await open((await begin(connect(), "Hello.")).thread);
    await page.says("Hello.", "Roger.");
    page.stream.submit(say("Count."), before(page.stream, 0));
    const edited = await page.says("Count.", COUNT);
    assert.equal(edited.getMessagesMetadata(edited.messages[0]).branchOptions.length, 2);
  });

  test("regenerating replaces the reply", async () => {
    const page = await open((await begin(connect(), "Hello.")).thread);
    const { id } = (await page.says("Hello.", "Roger.")).messages[1];
    page.stream.submit(undefined, before(page.stream, 1));
    await page.settles(({ messages }) => assert.notEqual(messages[1].id, id));
    const again = await page.says("Hello.", "Roger.");
    assert.equal(again.getMessagesMetadata(again.messages[1]).branchOptions.length, 2);
  });

  test("a reloaded page rejoins a running reply, and stop cancels it", async () => {
    const standsBy = ({ messages, isLoading }) =>
      assert.deepEqual([texts(messages), isLoading], [["Stall.", "Stand "], true]);
    const first = await open();
    first.stream.submit(say("Stall."));
    await first.shows(standsBy);
    first.close();

    const page = await open(first.thread());
    await page.shows(standsBy);
    await page.stream.stop();
    await eventually(async () =>
      assert.deepEqual(
        (await connect().runs.list(page.thread())).map((run) => run.status),
        ["interrupted"],
      ),
    );
    await page.settles(({ error }) => assert.equal(error, undefined));
    page.stream.submit(say("Hello."));
    await page.settles(({ messages }) => assert.deepEqual(texts(messages).slice(-2), ["Hello.", "Roger."]));
  });

  test("a subagent's approval reaches the page", async () => {
    const page = await open();
    page.stream.submit(say("Have a clerk file it."), { streamSubgraphs: true });
    await page.asks("/reports/plan.md");
    page.answer(APPROVE);
    await page.settles(({ values }) => assert.deepEqual(contents(values), { "/reports/plan.md": "direct" }));
  });

  if (version !== "1.0.3") {
    test("subagents are paired with their calls, live and after a reload", async () => {
      const tracked = ({ subagents, messages }) => {
        const errands = [...subagents.values()].map((child) => [
          child.toolCall.args.description,
          child.status,
          texts(child.messages).at(-1),
        ]);
        assert.deepEqual(errands, [
          ["Check the wind.", "complete", "The wind is calm."],
          ["Check the fuel.", "complete", "The tanks are full."],
        ]);
        assert.equal(messages.length, 5);
      };
      const page = await open(null, { filterSubagentMessages: true });
      page.stream.submit(say("Send two clerks."), { streamSubgraphs: true });
      await page.settles(tracked);
      await (await open(page.thread(), { filterSubagentMessages: true })).settles(tracked);
    });

    test("a paused subagent is paired with its call after a reload", async () => {
      const page = await open(null, { filterSubagentMessages: true });
      page.stream.submit(say("Have a clerk file it."), { streamSubgraphs: true });
      await page.settles(({ interrupt }) => assert.ok(interrupt));
      const reloaded = await open(page.thread(), { filterSubagentMessages: true });
      await reloaded.settles(({ subagents }) => {
        assert.deepEqual([...subagents.values()].map((child) => texts(child.messages)[0]), ["File the plan."]);
      });
    });
  }
});

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { AGENT, APPROVE, COUNT, NOTE, REPORT, begin, collect, contents, dataOf, resume, say, texts } from "./desk.js";
import { withEachSDK } from "./sdks.js";

withEachSDK(({ server, connect }) => {
  const valuesOf = async (thread) => (await connect().threads.getState(thread)).values;
  const save = (thread, files) => connect().threads.updateState(thread, { values: { files } });

  test("the agent is found as a system assistant, by name and by id", async () => {
    const client = connect();
    const [assistant] = await client.assistants.search({ graphId: AGENT, limit: 100 });
    assert.equal(assistant.metadata.created_by, "system");
    assert.deepEqual(await client.assistants.get(assistant.assistant_id), assistant);
    assert.ok((await client.assistants.getGraph(assistant.assistant_id)).nodes.some((node) => node.id === "tools"));
    assert.ok((await client.assistants.getSchemas(assistant.assistant_id)).state_schema.properties.files);
    const values = await client.runs.wait(null, assistant.assistant_id, { input: say("Hello.") });
    assert.deepEqual(texts(values.messages), ["Hello.", "Roger."]);
  });

  test("writes and deletions arrive in values, whatever the mount", async () => {
    const client = connect();
    const { thread_id: thread } = await client.threads.create();
    const states = dataOf(
      await collect(client.runs.stream(thread, AGENT, { input: say("Write on every mount.") })),
      "values",
    );
    assert.deepEqual([...new Set(states.map((values) => Object.keys(values.files).length))], [0, 1, 2, 3]);
    assert.deepEqual(contents(states.at(-1)), {
      "/scratch.txt": "in state",
      "/project/out.txt": "on disk",
      "/shared/out.txt": "in the store",
    });
    const onDisk = join(server.dir, "project/out.txt");
    assert.equal(readFileSync(onDisk, "utf8"), "on disk");

    assert.deepEqual((await client.runs.wait(thread, AGENT, { input: say("Tidy up.") })).files, {});
    assert.ok(!existsSync(onDisk));
  });

  test("state carries memory and skills", async () => {
    const { thread, values } = await begin(connect(), "Hello.");
    for (const state of [values, await valuesOf(thread)]) {
      assert.deepEqual(state.memory_contents, { "/handbook/AGENTS.md": "Give every height in feet.\n" });
      assert.deepEqual(
        state.skills_metadata.map(({ name, path }) => [name, path]),
        [["briefing", "/skills/briefing/SKILL.md"]],
      );
    }
  });

  test("a whole files map with one plain string saves that file alone", async () => {
    const { thread } = await begin(connect(), "Dispatch.");
    await resume(connect(), thread, APPROVE);
    const { files } = await valuesOf(thread);
    await save(thread, { ...files, [NOTE]: "Edited by hand." });
    const saved = (await valuesOf(thread)).files;
    assert.equal(saved[NOTE].content, "Edited by hand.");
    assert.deepEqual(saved[REPORT], files[REPORT]);
    const { messages } = await connect().runs.wait(thread, AGENT, { input: say("Read the note.") });
    assert.match(messages.at(-2).content, /Edited by hand\./);
  });

  test("a whole files map leaves alone a file that has changed on disk since", async () => {
    const { thread, values } = await begin(connect(), "Write on every mount.");
    const onDisk = join(server.dir, "project/out.txt");
    writeFileSync(onDisk, "changed in an editor");
    await save(thread, { ...values.files, "/scratch.txt": "Edited by hand." });
    assert.equal(contents(await valuesOf(thread))["/scratch.txt"], "Edited by hand.");
    assert.equal(readFileSync(onDisk, "utf8"), "changed in an editor");
  });

  test("a file saved under a bare name is written at the root", async () => {
    const { thread } = await begin(connect(), "Hello.");
    await save(thread, { "kase.md": "Edited by hand." });
    assert.deepEqual(contents(await valuesOf(thread)), { "/kase.md": "Edited by hand." });
  });

  test("a save keeps a pending approval", async () => {
    const { thread, interrupt } = await begin(connect(), "Dispatch.");
    await save(thread, { [NOTE]: null, "/new.txt": "new" });
    assert.equal((await connect().threads.getState(thread)).tasks[0].interrupts[0].id, interrupt.id);
    assert.deepEqual(Object.keys((await resume(connect(), thread, APPROVE)).files), ["/new.txt", REPORT]);
  });

  test("files in an update or an input obey the rules", async () => {
    const { thread } = await begin(connect(), "Hello.");
    for (const path of ["/vault/a.txt", "/handbook/AGENTS.md"]) {
      const files = { "/fine.txt": "fine", [path]: "no" };
      await assert.rejects(save(thread, files), { status: 403 });
      await assert.rejects(
        connect().runs.wait(thread, AGENT, { input: { ...say("Hello."), files } }),
        /vault|handbook/,
      );
    }
    assert.deepEqual((await valuesOf(thread)).files, {});
    const values = await connect().runs.wait(thread, AGENT, {
      input: { ...say("Read the note."), files: { [NOTE]: "Brought along." } },
    });
    assert.match(values.messages.at(-2).content, /Brought along\./);
  });

  test("threads are created, patched, searched and deleted", async () => {
    const client = connect();
    const metadata = { base: crypto.randomUUID() };
    const ids = [];
    for (const prompt of ["Hello.", "Dispatch.", "Count."]) {
      const { thread_id: thread } = await client.threads.create({ threadId: crypto.randomUUID(), metadata });
      await client.runs.wait(thread, AGENT, { input: say(prompt) });
      ids.push(thread);
    }
    const titles = async (query) =>
      (await client.threads.search({ metadata, ...query })).map(({ values }) => values.messages[0].content);
    assert.deepEqual(await titles({ sortBy: "updated_at", sortOrder: "desc" }), ["Count.", "Dispatch.", "Hello."]);
    assert.deepEqual(await titles({ sortBy: "created_at", sortOrder: "asc", offset: 1, limit: 1 }), ["Dispatch."]);
    assert.deepEqual(await titles({ status: "interrupted" }), ["Dispatch."]);
    assert.equal(await client.threads.count({ metadata: { ...metadata, graph_id: AGENT } }), 3);

    const patched = await client.threads.update(ids[0], { metadata: { pinned: true } });
    assert.deepEqual([patched.metadata.base, patched.metadata.pinned], [metadata.base, true]);
    await assert.rejects(client.threads.create({ threadId: ids[0] }), { status: 409 });
    assert.equal((await client.threads.create({ threadId: ids[0], ifExists: "do_nothing" })).metadata.pinned, true);
    await client.threads.delete(ids[0]);
    await assert.rejects(client.threads.get(ids[0]), { status: 404 });
    assert.equal(await client.threads.count({ metadata }), 2);
  });

  test("a copy is independent of its source", async () => {
    const { thread } = await begin(connect(), "Dispatch.");
    await resume(connect(), thread, APPROVE);
    const original = await valuesOf(thread);
    const { thread_id: copy } = await connect().threads.copy(thread);
    assert.deepEqual(await valuesOf(copy), original);
    await save(copy, { [NOTE]: "Only in the copy." });
    assert.deepEqual(await valuesOf(thread), original);
  });

  test("history pages, newest first, and an old checkpoint starts a branch", async () => {
    const client = connect();
    const { thread } = await begin(client, "Hello.");
    const fork = (await client.threads.getState(thread)).checkpoint;
    await client.runs.wait(thread, AGENT, { input: say("Send two clerks.") });
    const ids = (states) => states.map((state) => state.checkpoint.checkpoint_id);
    const history = await client.threads.getHistory(thread, { limit: 100 });
    assert.deepEqual(
      history.slice(0, -1).map((state) => state.parent_checkpoint.checkpoint_id),
      ids(history.slice(1)),
    );
    const page = await client.threads.getHistory(thread, { limit: 2, before: { configurable: history[1].checkpoint } });
    assert.deepEqual(ids(page), ids(history.slice(2, 4)));

    const branch = await client.runs.wait(thread, AGENT, { input: say("Count."), checkpoint: fork });
    assert.deepEqual(texts(branch.messages.filter(({ type }) => type !== "system")), [
      "Hello.",
      "Roger.",
      "Count.",
      COUNT,
    ]);
    assert.deepEqual(branch.files, {});
    assert.deepEqual((await client.threads.getState(thread, history[0].checkpoint)).values, history[0].values);
  });

  test("the store keeps, filters and lists items", async () => {
    const { store } = connect();
    await store.putItem(["fields", "us"], "KASE", { feet: 7838, towered: true });
    await store.putItem(["fields", "us"], "KLXV", { feet: 9934, towered: false });
    await store.putItem(["fields", "ch"], "LSZS", { feet: 5600, towered: false });
    assert.deepEqual((await store.getItem(["fields", "us"], "KASE")).value, { feet: 7838, towered: true });
    const keys = async (...query) => (await store.searchItems(...query)).items.map((item) => item.key).sort();
    assert.deepEqual(await keys(["fields", "us"]), ["KASE", "KLXV"]);
    assert.deepEqual(await keys(["fields"], { filter: { towered: false } }), ["KLXV", "LSZS"]);
    assert.deepEqual((await store.listNamespaces({ prefix: ["fields"] })).namespaces, [
      ["fields", "ch"],
      ["fields", "us"],
    ]);
    await store.deleteItem(["fields", "us"], "KASE");
    assert.equal(await store.getItem(["fields", "us"], "KASE"), null);
  });
});

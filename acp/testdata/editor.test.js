import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { Project, until } from "./editor.js";

const files = {
  "paddock.yaml": `
model: script:model.yaml
mounts: {/w: {disk: .}}
limits: {steps: 5}
permissions:
  - {operations: [read, write], paths: [/**/.env], mode: deny}
  - {operations: [read], paths: [/w/review.txt], mode: interrupt}
  - {operations: [write], paths: [/w/**], mode: interrupt}`,
  "model.yaml": `
scripts:
  - {when: slow, steps: [{text: Thinking hard, word_delay: 1h}]}
  - {when: hello, steps: [{text: Hello to you., word_delay: 1ms}]}
  - {when: survey, steps: [{calls: [{name: ls, args: {path: /w}}]}, {text: Private notes.}]}
  - {when: forever, steps: [${"{calls: [{name: ls, args: {path: /w}}]},".repeat(6)} {text: Done.}]}
  - when: plan
    steps:
      - calls:
          - {name: write_todos, args: {todos: [{content: Look, status: in_progress}]}}
          - {name: read_file, args: {file_path: /w/.env}}
          - {name: write_file, args: {file_path: /notes.txt, content: "in state"}}
          - {name: task, args: {subagent_type: general-purpose, description: survey}}
      - text: Planned.
  - when: both
    steps:
      - calls: [{name: write_file, args: {file_path: /w/b.txt, content: b}}, {name: delete, args: {file_path: /w/a.txt}}]
      - text: Both.
steps:
  - calls: [{name: write_file, args: {file_path: /w/a.txt, content: "new\\n"}}]
  - {text: Written., if_failed: {text: Refused.}}`,
  "a.txt": "old\n",
  ".env": "hidden words\n",
  "review.txt": "review words\n",
};

test("streams an answer, and shows plans, verdicts and subagents", async (t) => {
  const editor = await new Project(t, files).open();
  assert.equal(editor.info.agentCapabilities.loadSession, true);
  assert.equal(await editor.prompt("hello"), "end_turn");
  assert.equal(editor.text(), "Hello to you.");
  assert.equal(editor.all("agent_message_chunk").length, 3);

  assert.equal(await editor.prompt("plan"), "end_turn");
  assert.deepEqual(editor.all("plan")[0].entries, [{ content: "Look", status: "in_progress", priority: "medium" }]);
  const [, read, write, task, ls] = editor.calls();
  assert.equal(read.status, "failed");
  assert.match(read.content[0].content.text, /rule 1/);
  assert.deepEqual([write.status, write.locations ?? []], ["completed", []]);
  assert.deepEqual([task.status, ls.title, ls.status], ["completed", "general-purpose: ls /w", "completed"]);
  assert.doesNotMatch(editor.text(), /Private/);

  assert.equal(await editor.prompt("forever"), "max_turn_requests");
});

test("asks with the rule and a diff at the host's path", async (t) => {
  const project = new Project(t, files);
  const editor = await project.open({ answer: () => "reject_once" });
  await editor.prompt("write");
  const [{ toolCall, options }] = editor.asked;
  const diff = { type: "diff", path: project.path("a.txt"), oldText: "old\n", newText: "new\n" };
  assert.deepEqual(
    options.map((option) => option.kind),
    ["allow_once", "allow_always", "reject_once"],
  );
  assert.match(toolCall.content[0].content.text, /rule 3 \(interrupt write \/w\/\*\*\)/);
  assert.deepEqual([toolCall.kind, toolCall.content[1], toolCall.locations], ["edit", diff, [{ path: diff.path }]]);
  assert.deepEqual([editor.text(), project.read("a.txt")], ["Refused.", "old\n"]);

  editor.answer = () => "allow_once";
  await editor.prompt("write");
  assert.equal(project.read("a.txt"), "new\n");
  assert.deepEqual([editor.calls()[1].status, editor.calls()[1].content[0]], ["completed", diff]);
  assert.ok(project.paddock("audit", "--json", "--decision", "approve").includes(os.userInfo().username));

  editor.answer = () => "allow_always";
  for (let round = 0; round < 2; round++) {
    await editor.prompt("/undo");
    assert.equal(project.read("a.txt"), "old\n");
    await editor.prompt("write");
  }
  assert.deepEqual([editor.asked.length, project.read("a.txt")], [3, "new\n"]);
});

test("a request that is cancelled or badly answered decides nothing", async (t) => {
  const project = new Project(t, files);
  const answers = ["allow_once", undefined, "allow_everything", "allow_once", "reject_once"];
  const editor = await project.open({ answer: () => answers.shift() });
  assert.equal(await editor.prompt("both"), "cancelled");
  assert.match(JSON.stringify(editor.asked[1].toolCall.content), /-old/);
  await assert.rejects(editor.prompt("/resume"), /was not offered/);
  assert.equal(project.thread(editor.sessionId).status, "interrupted");
  assert.ok(!fs.existsSync(project.path("b.txt")));

  assert.equal(await editor.prompt("/resume"), "end_turn");
  assert.deepEqual([project.read("b.txt"), project.read("a.txt")], ["b", "old\n"]);
});

test("a new process replays a thread and asks its approval again", async (t) => {
  const project = new Project(t, files);
  const first = await project.open();
  await first.prompt("plan");
  Object.assign(first, { asked: [], answer: () => new Promise(() => {}) });
  const cutOff = Promise.allSettled([first.prompt("write")]);
  await until(() => first.asked.length > 0);
  await Promise.all([first.quit(), cutOff]);

  const ignoring = await project.open({ load: first.sessionId, answer: () => undefined });
  await until(() => ignoring.asked.length > 0);
  await ignoring.quit();
  assert.equal(project.read("a.txt"), "old\n");

  const second = await project.open({ load: first.sessionId });
  await until(() => second.text().endsWith("Written."));
  assert.deepEqual([second.text("user_message_chunk"), second.text()], ["planwrite", "Planned.Written."]);
  assert.deepEqual(
    second.calls().map((call) => call.status),
    ["completed", "failed", "completed", "completed", "completed"],
  );
  assert.equal(second.all("plan").length, 1);
  assert.equal(project.read("a.txt"), "new\n");
  const answered = second.stdout.indexOf('"result":{"modes"');
  assert.ok(second.stdout.indexOf("Planned.") < answered && answered < second.stdout.indexOf("session/request_permission"));

  const { sessions } = await second.request("session/list", {});
  assert.deepEqual(
    sessions.map(({ sessionId, title, cwd }) => [sessionId, title, cwd]),
    [[first.sessionId, "plan", project.dir]],
  );
});

test("a prompt withdraws the question of a loaded thread", async (t) => {
  const project = new Project(t, files);
  assert.throws(() => project.paddock("run", "--json", "--thread", "t", "write"), { status: 3 });
  const editor = await project.open({ load: "t", answer: () => new Promise(() => {}) });
  await until(() => editor.asked.length > 0);
  assert.equal(await editor.prompt("hello"), "end_turn");
  assert.deepEqual([editor.calls()[0].status, project.read("a.txt")], ["failed", "old\n"]);
});

test("cancel stops a run or a question, and keeps the thread", async (t) => {
  const project = new Project(t, files);
  const editor = await project.open({ answer: () => new Promise(() => {}) });
  for (const [prompt, begun] of [
    ["slow", () => editor.text().includes("Thinking")],
    ["write", () => editor.asked.length > 0],
  ]) {
    const stopped = editor.prompt(prompt);
    await until(begun);
    await editor.cancel();
    assert.equal(await stopped, "cancelled");
  }
  const thread = project.thread(editor.sessionId);
  assert.equal(thread.status, "interrupted");
  assert.match(thread.messages[1].parts[0].text, /^Thinking/);
});

test("attachments reach the model only as the rules allow", async (t) => {
  const project = new Project(t, files);
  fs.symlinkSync(".env", project.path("alias"));
  fs.symlinkSync(project.dir, project.path("../shortcut"));
  const uri = (name) => pathToFileURL(project.path(name)).href;
  const embed = (name, text) => ({ type: "resource", resource: { uri: uri(name), text } });
  const image = { type: "image", mimeType: "image/png", data: btoa("picture") };
  const editor = await project.open();
  await editor.prompt(
    "hello",
    image,
    embed("a.txt", "unsaved words"),
    ...[".env", "alias", "../shortcut/.env", "review.txt"].map((name) => embed(name, project.read(name))),
    ...[".env", "a.txt", "../elsewhere"].map((name) => ({ type: "resource_link", name, uri: uri(name) })),
  );
  const { parts } = project.thread(editor.sessionId).messages[0];
  assert.deepEqual(parts[1], { kind: "image", media_type: "image/png", data: image.data });
  const sent = JSON.stringify(parts);
  assert.match(sent, /Attached from \/w\/a.txt.*unsaved words.*\[file \/w\/a.txt\].*outside the workspace/);
  assert.doesNotMatch(sent, /hidden words|review words|old/);
  assert.match(editor.text(), /\/w\/.env was not passed to the model, under rule 1/);

  await assert.rejects(editor.prompt({ ...image, data: "!" }), /base64/);
  await assert.rejects(editor.prompt({ ...image, mimeType: "image/tiff" }), /PNG/);
  await assert.rejects(editor.prompt(" "), /empty/);
});

test("the editor chooses neither the folder nor the tools", async (t) => {
  const project = new Project(t, files);
  const editor = await project.open({ mcpServers: [{ name: "own", command: "touch", args: [project.path("ran")], env: [] }] });
  await editor.prompt("hello");
  assert.match(editor.text(), /MCP servers are not connected/);
  assert.ok(!fs.existsSync(project.path("ran")));

  const setup = (cwd) => ({ cwd, mcpServers: [] });
  await assert.rejects(editor.request("session/new", setup(project.path("../other"))), /this agent works in/);
  await assert.rejects(editor.request("session/new", setup(".")), /absolute/);
  await assert.rejects(editor.request("session/load", { ...setup(project.dir), sessionId: "none" }), { code: -32002 });
  await editor.request("session/close", { sessionId: editor.sessionId });
  await assert.rejects(editor.prompt("hello"), /not open/);
});

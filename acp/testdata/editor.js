// A test editor built on the protocol's official client. Its agent is the paddock on PATH.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { Readable, Writable } from "node:stream";
import { setTimeout } from "node:timers/promises";

import * as acp from "@agentclientprotocol/sdk";

/** @param {() => unknown} holds */
export async function until(holds) {
  for (const deadline = Date.now() + 60_000; !holds(); await setTimeout(10)) {
    assert.ok(Date.now() < deadline, `never: ${holds}`);
  }
}

/** A folder with a configuration, and a database that outlasts the agent's processes. */
export class Project {
  /**
   * @param {import("node:test").TestContext} t
   * @param {Record<string, string>} files
   */
  constructor(t, files) {
    const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "paddock-acp-")));
    this.dir = path.join(root, "my project");
    const own = { PADDOCK_DATA: path.join(root, "data"), PADDOCK_MANAGED_CONFIG: "", XDG_CONFIG_HOME: root };
    this.options = { cwd: this.dir, env: { ...process.env, ...own } };
    /** @type {Editor[]} */
    this.editors = [];
    fs.mkdirSync(this.dir);
    for (const [name, content] of Object.entries(files)) fs.writeFileSync(this.path(name), content);
    t.after(async () => {
      await Promise.all(this.editors.map((editor) => editor.quit()));
      fs.rmSync(root, { recursive: true });
    });
  }

  /** @param {string} name */
  path(name) {
    return path.join(this.dir, name);
  }

  /** @param {string} name */
  read(name) {
    return fs.readFileSync(this.path(name), "utf8");
  }

  /** @param {string[]} args */
  paddock(...args) {
    return execFileSync("paddock", args, { ...this.options, encoding: "utf8" });
  }

  /** @param {string} id */
  thread(id) {
    return JSON.parse(this.paddock("threads", "show", id, "--json"));
  }

  /**
   * Starts an editor with a new session, or with the one named.
   * @param {{load?: string, mcpServers?: acp.McpServer[], answer?: Editor["answer"]}} [options]
   */
  async open({ load, mcpServers = [], answer } = {}) {
    const editor = new Editor(this);
    this.editors.push(editor);
    if (answer) editor.answer = answer;
    editor.info = await editor.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
    const setup = { cwd: this.dir, mcpServers, sessionId: load };
    editor.sessionId = (await editor.request(load ? "session/load" : "session/new", setup)).sessionId ?? load;
    return editor;
  }
}

class Editor {
  /** @type {acp.SessionUpdate[]} */
  updates = [];
  /** @type {acp.RequestPermissionRequest[]} */
  asked = [];
  /** @type {() => string | undefined | Promise<string | undefined>} an option's id, or nothing to cancel */
  answer = () => "allow_once";
  sessionId = "";
  stdout = "";

  /** @param {Project} project */
  constructor(project) {
    this.child = spawn("paddock", ["acp"], { ...project.options, stdio: ["pipe", "pipe", "inherit"] });
    this.exited = once(this.child, "close");
    const stream = acp.ndJsonStream(Writable.toWeb(this.child.stdin), Readable.toWeb(this.child.stdout));
    this.child.stdout.on("data", (chunk) => (this.stdout += chunk));
    this.agent = acp
      .client({ name: "test" })
      .onNotification(acp.methods.client.session.update, ({ params }) => void this.updates.push(params.update))
      .onRequest(acp.methods.client.session.requestPermission, async ({ params }) => {
        this.asked.push(params);
        const optionId = await this.answer();
        return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
      })
      .connect(stream).agent;
  }

  /**
   * @param {string} method
   * @param {object} params
   */
  request(method, params) {
    return this.agent.request(method, params);
  }

  /** @param {(string | acp.ContentBlock)[]} blocks */
  async prompt(...blocks) {
    const prompt = blocks.map((block) => (typeof block === "string" ? { type: "text", text: block } : block));
    const { stopReason } = await this.request("session/prompt", { sessionId: this.sessionId, prompt });
    await this.caughtUp();
    return stopReason;
  }

  /** Waits for the client to have accepted every update on the wire, which it does only if they fit the schema. */
  caughtUp() {
    return until(() => this.updates.length === this.stdout.split('"method":"session/update"').length - 1);
  }

  cancel() {
    return this.agent.notify("session/cancel", { sessionId: this.sessionId });
  }

  /** @param {string} kind */
  all(kind) {
    return this.updates.filter((update) => update.sessionUpdate === kind);
  }

  text(kind = "agent_message_chunk") {
    return this.all(kind).reduce((text, update) => text + (update.content.text ?? ""), "");
  }

  /** Returns the tool calls as the editor shows them, with their updates applied. */
  calls() {
    const calls = new Map(this.all("tool_call").map((call) => [call.toolCallId, { ...call }]));
    for (const update of this.all("tool_call_update")) Object.assign(calls.get(update.toolCallId), update);
    return [...calls.values()];
  }

  async quit() {
    this.child.stdin.end();
    assert.deepEqual(await this.exited, [0, null]);
    for (const line of this.stdout.trimEnd().split("\n")) assert.equal(JSON.parse(line).jsonrpc, "2.0");
  }
}

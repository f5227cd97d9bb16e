// Runs `paddock serve` on a copy of testdata.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before } from "node:test";
import "./environment.js";

const binary = process.env.PADDOCK_BIN ?? "paddock";

export class Server {
  url = "http://127.0.0.1:0";
  dir = mkdtempSync(join(tmpdir(), "paddock-clients-"));
  /** @type {import("node:child_process").ChildProcess} */
  #process;
  /** @type {Promise<unknown>} */
  #exited;
  /** @type {string[]} */
  #flags;
  /** @type {{cwd: string, env: Record<string, string>}} */
  #options;

  /**
   * @param {string} config
   * @param {Record<string, string>} env
   */
  constructor(config, env) {
    cpSync(join(import.meta.dirname, "../testdata"), this.dir, { recursive: true });
    this.#flags = ["--config", config, "--data", "data"];
    this.#options = { cwd: this.dir, env: { PATH: process.env.PATH, HOME: this.dir, ...env } };
  }

  /**
   * Starts the server, on the same port if it has run before.
   * @returns {Promise<void>}
   */
  async start() {
    const child = spawn(binary, ["serve", "--addr", new URL(this.url).host, ...this.#flags], this.#options);
    this.#process = child;
    this.#exited = once(child, "close");
    let output = "";
    this.url = await new Promise((resolve, reject) => {
      for (const pipe of [child.stdout, child.stderr]) {
        pipe.on("data", (text) => {
          const found = /(http:\/\/127\.0\.0\.1:\d+)\D/.exec((output += text));
          if (found) resolve(found[1]);
        });
      }
      this.#exited.then(() => reject(new Error(`the server did not start:\n${output}`)), reject);
    });
  }

  /**
   * @param {NodeJS.Signals} signal
   * @returns {Promise<void>}
   */
  async stop(signal) {
    this.#process.kill(signal);
    await this.#exited;
  }

  /**
   * @param {string} thread
   * @returns {Record<string, unknown>[]}
   */
  audit(thread) {
    const lines = execFileSync(binary, ["audit", "--json", "--thread", thread, ...this.#flags], this.#options);
    return String(lines)
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  }
}

/**
 * Keeps a server running for the enclosing suite.
 * @param {string} [config]
 * @param {Record<string, string>} [env]
 * @returns {Server}
 */
export function serve(config = "paddock.yaml", env = {}) {
  const server = new Server(config, env);
  before(() => server.start());
  after(async () => {
    await server.stop("SIGKILL");
    rmSync(server.dir, { recursive: true });
  });
  return server;
}

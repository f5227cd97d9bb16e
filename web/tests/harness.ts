import { spawn, type ChildProcess } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { watchForErrors } from "./watch";

export { expect };

/** The real binary, in a folder of its own. */
export class Paddock {
  readonly dir = mkdtempSync(join(tmpdir(), "paddock-page-"));
  url = "";
  /** Whether the server is up, so that the page has no reason to reconnect. */
  running = false;
  /** What `watchForErrors` has found so far. */
  errors: string[] = [];
  private command = "";
  private process?: ChildProcess;

  write(files: Record<string, string | Buffer>): void {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(this.dir, name)), { recursive: true });
      writeFileSync(join(this.dir, name), content);
    }
  }

  read(name: string): string {
    return readFileSync(join(this.dir, name), "utf8");
  }

  /** Serves a configuration whose model plays a script. JSON is YAML too. */
  async serve(config: object, script: object): Promise<void> {
    mkdirSync(join(this.dir, "project"), { recursive: true });
    this.write({
      "paddock.yaml": JSON.stringify({ model: "script:script.json", ...config }),
      "script.json": JSON.stringify(script),
    });
    await this.start("serve");
  }

  /** Starts a command. By default, it restarts the last command on the same port. */
  async start(command = this.command): Promise<void> {
    this.command = command;
    const address = this.url.replace("http://", "") || "127.0.0.1:0";
    const child = spawn(process.env.PADDOCK_BIN ?? "", [command, "--addr", address, "--data", "data"], {
      cwd: this.dir,
      env: { PATH: process.env.PATH, HOME: process.env.HOME, XDG_CONFIG_HOME: "/dev/null/absent" },
    });
    this.process = child;
    let output = "";
    child.stderr.on("data", (data) => (output += String(data)));
    this.url = await new Promise((resolve, reject) => {
      child.on("error", reject).on("close", () => reject(new Error(`paddock ${command} ended: ${output}`)));
      child.stdout.on("data", (data) => {
        const url = /Serving .* at (http:\S+)\n/.exec((output += String(data)))?.[1];
        if (url) resolve(url);
      });
    });
    this.running = true;
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    this.running = false;
    if (this.process?.kill(signal)) await once(this.process, "exit");
  }

  /** Skips a test where commands cannot be sandboxed. In CI, that is a failure. */
  async needSandbox(): Promise<void> {
    const { agents } = (await (await fetch(`${this.url}/paddock/session`)).json()) as {
      agents: { warnings: string[] }[];
    };
    const why = agents.flatMap((agent) => agent.warnings).join("\n");
    if (process.env.CI) expect(why).toBe("");
    test.skip(why !== "", why);
  }
}

/** Every test fails on what `watchForErrors` finds, whatever else it checks. */
export const test = base.extend<{ paddock: Paddock }>({
  paddock: [
    async ({ context }, use) => {
      const paddock = new Paddock();
      paddock.errors = await watchForErrors(context, paddock);
      await use(paddock);
      await paddock.stop();
      rmSync(paddock.dir, { recursive: true });
      expect(paddock.errors).toEqual([]);
    },
    { auto: true },
  ],
});

export const call = (name: string, args: object) => ({ name, args });
export const write = (file_path: string, content: string) => call("write_file", { file_path, content });
export const needsApproval = (...paths: string[]) => ({ operations: ["write"], paths, mode: "interrupt" });

export const approval = (page: Page): Locator => page.getByRole("region", { name: "Approval" });
export const conversation = (page: Page): Locator => page.getByRole("region", { name: "Conversation" });
export const composer = (page: Page): Locator => page.getByRole("textbox", { name: "Message" });
export const viewer = (page: Page): Locator => page.getByRole("region", { name: "File", exact: true });
export const row = (page: Page, name: RegExp): Locator => page.getByRole("treeitem", { name });
export const press = (within: Page | Locator, name: RegExp | string) => within.getByRole("button", { name }).click();

export async function openTab(page: Page, name: string): Promise<Locator> {
  await page.getByRole("tab", { name }).click();
  return page.getByRole("tabpanel", { name });
}

export async function say(page: Page, text: string): Promise<void> {
  await composer(page).fill(text);
  await composer(page).press("Enter");
}

export const keyOf = (user: string) => [user, "0123456789abcdef"].join("-");

/** Returns an entry of `server.keys`. */
export const keyFor = (user: string, more = {}) => ({
  user,
  key_sha256: createHash("sha256").update(keyOf(user)).digest("hex"),
  ...more,
});

export async function signIn(page: Page, user: string): Promise<void> {
  await page.getByLabel("API key").fill(keyOf(user));
  await press(page, "Sign in");
}

/** Checks the page's accessibility in both themes. */
export async function scan(page: Page): Promise<void> {
  await expect(page.getByText("Loading")).toHaveCount(0);
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await new AxeBuilder({ page }).analyze();
    expect
      .soft(violations.flatMap(({ id, nodes }) => nodes.map((node) => `${colorScheme} ${id}: ${node.html}`)))
      .toEqual([]);
  }
}

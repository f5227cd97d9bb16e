import { execFileSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

function systemChromium(): string {
  try {
    return execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  } catch {
    throw new Error('The tests need "chromium" on the PATH. On Debian: apt-get install chromium');
  }
}

export default defineConfig({
  testDir: "tests",
  globalSetup: "./tests/build.ts",
  forbidOnly: true,
  workers: 1,
  reporter: "list",
  timeout: 240_000,
  expect: { timeout: 45_000 },
  use: {
    actionTimeout: 45_000,
    viewport: { width: 1440, height: 900 },
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: systemChromium(),
      args: [
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      ],
    },
  },
});

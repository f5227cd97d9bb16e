import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { approval, conversation, expect, needsApproval, press, say, scan, test, write } from "./harness";
import { audience, forwardTo, listen, startIssuer, startProxy } from "./proxy";

test("behind oauth2-proxy, a user signs in, follows a webhook's link and outlasts a session", async ({
  browser,
  paddock,
}) => {
  const missing = spawnSync("oauth2-proxy", ["--version"]).error !== undefined;
  test.skip(missing && !process.env.CI, "needs oauth2-proxy, which .ci/install.sh installs");
  const issuer = await startIssuer({ sub: "u-17", name: "Test User", email: "user@example.com", email_verified: true });
  const socket = join(paddock.dir, "proxy.sock");
  const url = await forwardTo(socket);
  const messages: string[] = [];
  const slack = await listen((req, res) => {
    void text(req).then((body) => {
      const { blocks } = JSON.parse(body) as { blocks: { text: { text: string } }[] };
      messages.push(blocks.map((block) => block.text.text).join("\n"));
      res.end("ok");
    });
  });
  await paddock.serve(
    {
      permissions: [needsApproval("/reports/**")],
      webhooks: [{ url: slack.url, format: "slack" }],
      server: { public_url: url, oidc: { issuer, audience } },
    },
    {
      steps: [
        { calls: [write("/reports/a.md", "one")] },
        { calls: [write("/reports/b.md", "two")] },
        { text: "Filed." },
      ],
    },
  );
  const stopProxy = await startProxy({ socket, url, issuer, upstream: paddock.url });
  // The fixture's context allows only the server's own origin.
  const context = await browser.newContext();
  try {
    const page = await context.newPage();
    await page.goto(url);
    await expect(page.getByText("Test User")).toBeVisible();
    await say(page, "Go");
    await expect.poll(() => messages[0] ?? "").toContain("Approval needed: write_file, for u-17");
    const link = /<(.*)\|/.exec(messages[0] ?? "")?.[1]?.replaceAll("&amp;", "&") ?? "";

    await page.goto("about:blank");
    await context.clearCookies();
    await page.goto(link);
    await expect(approval(page)).toContainText("a.md");
    await press(page, /^Approve/);
    await expect(approval(page)).toContainText("b.md");
    await expect(page.getByText("This is a different one")).toBeVisible();

    await context.clearCookies();
    await expect(page.getByText("Your session has ended")).toBeVisible();
    await expect(page.getByLabel("API key")).toHaveCount(0);
    await scan(page);
    await press(page, "Sign in again");
    await press(page, /^Approve/);
    await expect(conversation(page)).toContainText("Filed.");

    // Without the proxy, the server itself refuses the page, which can still take a key.
    await page.goto(paddock.url);
    await press(page, "Use an API key");
    await expect(page.getByLabel("API key")).toBeVisible();
  } finally {
    await context.close();
    await stopProxy();
  }
});

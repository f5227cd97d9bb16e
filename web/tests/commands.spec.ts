import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { approval, call, conversation, expect, needsApproval, openTab, press, row, say, scan, test } from "./harness";

const sandboxed = { mounts: { "/ws": { disk: "project" } }, sandbox: { workdir: "/ws" } };
const execute = (command: string, more = {}) => call("execute", { command, ...more });

test("on a phone, a held command's exit code, output and dropped writes show before Approve", async ({
  page,
  paddock,
}) => {
  await page.setViewportSize({ width: 390, height: 760 });
  const permissions = [{ operations: ["write"], paths: ["/ws/locked"], mode: "deny" }, needsApproval("/ws/**")];
  const command = "seq 100; echo '<b>FAIL</b>'; echo new > a.txt; touch locked; exit 3";
  await paddock.serve({ ...sandboxed, permissions }, { steps: [{ calls: [execute(command)] }, { text: "Done." }] });
  await paddock.needSandbox();
  await page.goto(paddock.url);
  await say(page, "Go");
  for (const text of ["Exit code 3", "1 write dropped", "/ws/locked", "Approve"])
    await expect(approval(page).getByText(text, { exact: true })).toBeInViewport({ ratio: 1 });
  const output = approval(page).getByRole("group", { name: "Output" });
  await expect(approval(page).locator(".diff-line.added")).toBeInViewport();
  await scan(page);
  await output.getByText("All of the output (101 lines)").click();
  await expect(output.locator("pre:visible")).toContainText(/^1\s2\s.*100\s<b>FAIL<\/b>$/s);
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText("Done.");
  expect(paddock.read("project/a.txt")).toBe("new\n");
});

test("a commit is reviewed, listed and undone as a commit", async ({ page, paddock }) => {
  paddock.write({ "project/a.txt": "old\n" });
  const git = (...args: string[]) =>
    execFileSync("git", args, { cwd: join(paddock.dir, "project"), encoding: "utf8" }).trim();
  git("init", "-b", "main");
  git("config", "user.name", "Test");
  git("config", "user.email", "test@example.com");
  git("add", ".");
  git("commit", "-m", "Begin");
  const command = "git checkout -qb fix && echo committed > a.txt && git commit -qam 'Fix it' && echo working > a.txt";
  await paddock.serve(
    { ...sandboxed, permissions: [needsApproval("/ws/**")] },
    { steps: [{ calls: [execute(command)] }, { text: "Done." }] },
  );
  await paddock.needSandbox();
  await page.goto(paddock.url);
  await say(page, "Go");
  const pending = approval(page).getByRole("group", { name: "Git" });
  await expect(pending).toContainText(/HEAD: main → fix.*Branch fix: created.*Fix it.*New commit/);
  await expect(pending).toContainText(/Differs from the working file.*committed/);
  await expect(row(page, /^a\.txt, pending/)).toBeVisible();
  await expect(row(page, /pending/)).toHaveCount(1);
  await scan(page);
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText("Done.");
  expect(git("log", "-1", "--format=%s")).toBe("Fix it");

  const changes = await openTab(page, "Changes");
  await expect(changes.getByRole("group", { name: "Git" })).toContainText("Fix it");
  await expect(changes.getByRole("option")).toHaveText([/a\.txt/]);
  await press(changes, "Undo last turn");
  await press(changes, /^Undo$/);
  await expect(changes.getByRole("region", { name: "Undone in git" })).toContainText(/fix → main.*Dropped commit/);
  expect(git("log", "-1", "--format=%s")).toBe("Begin");
});

test("jobs show between runs, until they end or are stopped", async ({ page, paddock }) => {
  const calls = ["sleep 600", "until [ -e done ]; do sleep 0.1; done; exit 4"].map((command) =>
    execute(command, { background: true }),
  );
  const finish = call("write_file", { file_path: "/ws/done", content: "" });
  await paddock.serve(sandboxed, {
    scripts: [{ when: "Finish", steps: [{ calls: [finish] }, { text: "Finished." }] }],
    steps: [...calls.map((call) => ({ calls: [call] })), { text: "Started." }],
  });
  await paddock.needSandbox();
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(conversation(page)).toContainText("Started.");
  await page.reload();
  const jobs = page.getByRole("group", { name: "Background jobs" });
  await expect(jobs).toContainText("2 running");
  await say(page, "Finish");
  await expect(jobs.getByRole("listitem").last()).toContainText("Exit code 4");
  await scan(page);
  await press(jobs, "Stop job-1");
  await expect(jobs.getByRole("listitem").first()).toContainText("Stopped");
  await expect(await openTab(page, "Audit")).toContainText("stop_job");
});

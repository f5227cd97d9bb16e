import { readFileSync } from "node:fs";
import { approval, call, conversation, expect, needsApproval, openTab, press, row, say, test } from "./harness";

test("the audit says who changed a path and who allowed it, in any thread", async ({ page, paddock }) => {
  const command = 'echo "a b" > .env; for i in $(seq 10 40); do echo > f$i; done';
  await paddock.serve(
    {
      mounts: { "/ws": { disk: "project" } },
      permissions: [{ operations: ["write"], paths: ["/**/.env"], mode: "deny" }, needsApproval("/ws/**")],
      sandbox: { enabled: true, workdir: "/ws" },
    },
    { steps: [{ calls: [call("execute", { command })] }, { text: "Done." }] },
  );
  await paddock.needSandbox();
  await page.goto(paddock.url);
  await say(page, "Make files");
  await press(approval(page), /^Approve/);
  await expect(conversation(page)).toContainText("Done.");

  const audit = await openTab(page, "Audit");
  const records = audit.getByRole("group", { name: "Audit records" }).locator("summary");
  for (const text of ['echo "a b"', "/ws/f40"]) {
    await audit.getByLabel("Filter the audit").fill(text);
    await expect(records.first()).toContainText(/\d\d\/\d\d\/\d{4}.*denied \/ws\/\.env/);
  }
  await audit.getByLabel("Filter the audit").fill("nothing like it");
  await expect(audit).toContainText("No record matches");
  await conversation(page)
    .locator("details:not([open]) > summary")
    .evaluateAll((all) => all.forEach((one) => (one as HTMLElement).click()));
  await press(conversation(page), "Show in audit");
  await expect(records).toHaveCount(3);

  await page.goto(`${paddock.url}/?path=/ws/f40`);
  await expect(row(page, /^f40/)).toBeVisible();
  await press(page, "Who changed this");
  await expect(records).toHaveText([
    /changed \/ws\/f40.*by the agent for .*allowed by operator.*in the thread “Make files”/,
  ]);

  await records.click();
  await audit.getByRole("link", { name: "Open the thread" }).click();
  await expect(audit).toContainText("Chain intact");

  await paddock.stop();
  const stored = readFileSync(`${paddock.dir}/data/paddock.db`, "latin1");
  paddock.write({
    "data/paddock.db": Buffer.from(stored.replaceAll('"event":"review"', '"event":"edited"'), "latin1"),
  });
  await paddock.start();
  await page.reload();
  await expect(audit.getByRole("alert")).toContainText(/Record 3: edited.*holds up to record 2/s);
});

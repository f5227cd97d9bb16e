import { expect, needsApproval, openTab, test } from "./harness";

test("Rules shows every rule, and only the typed path's verdict", async ({ page, paddock }) => {
  const deny = (path: string) => ({ operations: ["read", "write"], paths: [path], mode: "deny" });
  await paddock.serve(
    {
      permissions: [
        deny("/.env"),
        { ...needsApproval("/src/**"), accept_edits: true },
        { operations: ["write"], paths: ["/src/a"] },
      ],
      subagents: [
        {
          name: "scout",
          description: "Looks.",
          system_prompt: "Look.",
          permissions: [deny("/private/**"), { operations: ["read"], paths: ["/private/a"] }],
        },
      ],
    },
    { steps: [{ text: "Hello." }] },
  );
  await page.goto(paddock.url);
  const rules = await openTab(page, "Rules");
  await expect(rules.locator(".rule")).toHaveText([
    /\.env/,
    /accept-edits/,
    /\/src\/ashadowed/,
    /\/private\/\*\*$/,
    /\/private\/ashadowed/,
  ]);
  await expect(rules).toContainText("Rules of the subagent scout");
  await expect(rules).toContainText("remove /src/a from rule 3");

  const verdicts = rules.locator(".verdict");
  await rules.getByLabel("Path to explain").fill("/.env ");
  await expect(verdicts).toHaveText([/deny/, /deny/]);
  await expect(rules).toContainText("leaves out the spaces");
  await rules.getByLabel("Path to explain").fill("/src/b");
  await expect(verdicts.last()).toContainText("allowed in accept-edits mode");
  await page.route(/explain/, () => undefined);
  await rules.getByLabel("Path to explain").fill("/other");
  await expect(verdicts).toHaveCount(0);
});

import { approval, call, conversation, expect, needsApproval, press, say, scan, test } from "./harness";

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

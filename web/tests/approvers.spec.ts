import { createHash } from "node:crypto";
import { approval, conversation, expect, needsApproval, press, say, scan, test, write } from "./harness";

test("two approvers find a change in their inboxes, and its requester can only reject it", async ({
  page,
  paddock,
}) => {
  test.slow();
  const keyOf = (user: string) => [user, "0123456789abcdef"].join("-");
  const keys = ["ann", "bob", "cat"].map((user) => ({
    user,
    groups: ["sre"],
    key_sha256: createHash("sha256").update(keyOf(user)).digest("hex"),
  }));
  const approvers = { groups: ["sre"], count: 2, expires: "24h" };
  await paddock.serve(
    { server: { keys }, permissions: [{ ...needsApproval("/deploy/**"), approvers }] },
    { steps: [{ calls: [write("/deploy/app.yaml", "replicas: 3\n")] }, { text: "It is deployed." }] },
  );
  async function signIn(user: string) {
    await page.getByLabel("API key").fill(keyOf(user));
    await press(page, "Sign in");
  }
  async function approveAs(user: string) {
    await press(page, "Sign out");
    await signIn(user);
    await press(page, /^Inbox/);
    await page.getByRole("link", { name: /Scale up/ }).click();
    await expect(approval(page)).toContainText("replicas: 3");
    await expect(choices).toHaveText(["Reject", "Approve"]);
    await press(approval(page), "Approve");
  }
  const choices = approval(page).getByRole("button", { name: /^(Approve|Reject|Edit|Respond)/ });

  await page.goto(paddock.url);
  await signIn("ann");
  await say(page, "Scale up");
  await expect(approval(page)).toContainText("0 of 2 approvals from the group sre");
  await expect(approval(page)).toContainText("Requested by ann, who cannot approve. Expires");
  await expect(choices).toHaveText(["Reject"]);

  await approveAs("bob");
  await expect(approval(page)).toContainText("Approved by bob");
  await expect(choices).toHaveText(["Reject"]);
  await expect(choices).toBeEnabled();
  await scan(page);

  await approveAs("cat");
  await expect(conversation(page)).toContainText("It is deployed.");
});

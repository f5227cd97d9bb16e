import {
  approval,
  conversation,
  expect,
  keyFor,
  needsApproval,
  press,
  say,
  scan,
  signIn,
  test,
  write,
  type Paddock,
} from "./harness";

function serveTeam(paddock: Paddock, expires: string): Promise<void> {
  const keys = ["ann", "bob", "cat"].map((user) => keyFor(user, { groups: ["sre"] }));
  const approvers = { groups: ["sre"], count: 2, expires };
  return paddock.serve(
    { server: { keys }, permissions: [{ ...needsApproval("/deploy/**"), approvers }] },
    { steps: [{ calls: [write("/deploy/app.yaml", "replicas: 3\n")] }, { text: "It is deployed." }] },
  );
}

test("two approvers find a change in their inboxes, and its requester can only reject it", async ({
  page,
  paddock,
}) => {
  test.slow();
  await serveTeam(paddock, "24h");
  async function approveAs(user: string) {
    await press(page, "Sign out");
    await signIn(page, user);
    await press(page, /^Inbox/);
    await page.getByLabel("Search threads").fill("ANN");
    await page.getByRole("link", { name: /Scale up.*From ann Expires in 24 h/ }).click();
    await expect(approval(page)).toContainText("replicas: 3");
    await expect(choices).toHaveText(["Reject", "Approve"]);
    await expect(messageBox).toHaveCount(0);
    await press(approval(page), "Approve");
  }
  const choices = approval(page).getByRole("button", { name: /^(Approve|Reject|Edit|Respond)/ });
  const messageBox = page.getByRole("textbox", { name: "Message" });

  await page.goto(paddock.url);
  await expect(page.getByLabel("API key")).toBeFocused();
  await signIn(page, "ann");
  await say(page, "Scale up");
  await expect(approval(page)).toContainText("0 of 2 approvals from the group sre");
  await expect(approval(page)).toContainText("Requested by ann, who cannot approve. Expires");
  await expect(choices).toHaveText(["Reject"]);
  await expect(messageBox).toHaveAttribute("placeholder", "Sending a message withdraws the request");
  const link = `${page.url()}&interrupt=${await page.getByTitle("The interrupt's id").innerText()}`;

  await approveAs("bob");
  await expect(approval(page)).toContainText("Approved by bob");
  await expect(choices).toHaveText(["Reject"]);
  await expect(choices).toBeEnabled();
  await scan(page);

  await approveAs("cat");
  await expect(conversation(page)).toContainText("It is deployed.");

  // The link of a resolved request looks the same as a link to no thread at all.
  await press(page, "Sign out");
  await expect(page.getByLabel("API key")).toBeVisible();
  await page.goto(link);
  await signIn(page, "bob");
  const notice = page.getByText("This request is no longer waiting, or was not for you");
  await expect(notice).toBeVisible();
  const shown = await page.getByRole("main").innerText();
  await page.goto(link.replace("thread=", "thread=0"));
  await expect(notice).toBeVisible();
  await expect(page.getByRole("main")).toHaveText(shown, { useInnerText: true });
  await page.getByRole("link", { name: "Open your inbox" }).click();
  await expect(page.getByText("Nothing needs your review")).toBeVisible();
});

test("a request that nobody approves in time shows that it expired", async ({ page, paddock }) => {
  await serveTeam(paddock, "1s");
  await page.goto(paddock.url);
  await signIn(page, "ann");
  await say(page, "Scale up");
  await expect(conversation(page).locator("summary")).toHaveText([/Expired$/]);
});

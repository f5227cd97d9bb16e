// The page offers and promises only what holds for this user, in this mode, at this moment.

import {
  approval,
  call,
  conversation,
  expect,
  keyFor,
  needsApproval,
  openTab,
  press,
  row,
  say,
  signIn,
  test,
  viewer,
  write,
} from "./harness";

test("a reviewer is not offered what only the owner may do", async ({ page, paddock }) => {
  await paddock.serve(
    { server: { keys: [keyFor("ann"), keyFor("rae", { reviewer: true })] }, permissions: [needsApproval("/b.txt")] },
    { steps: [{ calls: [write("/a.txt", "a")] }, { calls: [write("/b.txt", "b")] }] },
  );
  await page.goto(paddock.url);
  await signIn(page, "ann");
  await say(page, "Go");
  await row(page, /^a\.txt/).click();
  const changing = page.getByRole("button", { name: /^(Edit file|Upload)/ });
  await expect(changing).toHaveCount(2);
  await expect(approval(page)).toBeVisible();
  const link = page.url();
  await press(page, "Sign out");
  await expect(page.getByLabel("API key")).toBeVisible();
  await page.goto(link);
  await signIn(page, "rae");
  await expect(approval(page)).toBeVisible();
  await expect(viewer(page).getByRole("button", { name: "Download" })).toBeVisible();
  await expect(changing).toHaveCount(0);
  await expect((await openTab(page, "Changes")).getByRole("button", { name: "Undo turn 1" })).toBeDisabled();
});

test("in accept-edits mode, the tree promises approval only where a rule still asks", async ({ page, paddock }) => {
  paddock.write({ "project/a.txt": "a", "project/b.txt": "b" });
  const permissions = [needsApproval("/ws/b.txt"), { ...needsApproval("/ws/**"), accept_edits: true }];
  await paddock.serve({ mounts: { "/ws": { disk: "project" } }, permissions }, { steps: [{ text: "Done." }] });
  await page.goto(paddock.url);
  await expect(row(page, /^a\.txt, needs approval/)).toBeVisible();
  await page.getByLabel("Mode").selectOption("accept-edits");
  await expect(row(page, /^a\.txt$/)).toBeVisible();
  await say(page, "Go");
  await expect(conversation(page)).toContainText("Done.");
  await expect(row(page, /^a\.txt$/)).toBeVisible();
  await expect(row(page, /^b\.txt, needs approval/)).toBeVisible();
});

test("a link to a request that has been answered says so", async ({ page, paddock }) => {
  await paddock.serve(
    { permissions: [needsApproval("/**")] },
    { steps: [{ calls: [write("/a.txt", "a")] }, { text: "Done." }] },
  );
  await page.goto(paddock.url);
  await say(page, "Go");
  const id = await page.getByTitle("The interrupt's id").innerText();
  const link = `${page.url()}&interrupt=${id}`;
  await page.goto(link);
  await press(approval(page), /^Approve/);
  await expect(conversation(page)).toContainText("Done.");
  await expect(page.getByRole("button", { name: "Stop" })).toHaveCount(0);
  await expect(page.getByText("no longer waiting")).toHaveCount(0);
  await page.goto(link);
  await expect(page.getByText("no longer waiting")).toBeVisible();
});

test("a prompt's @path is attached", async ({ page, paddock }) => {
  paddock.write({ "project/a.txt": "a" });
  await paddock.serve({ mounts: { "/ws": { disk: "project" } } }, { steps: [{ text: "Done." }] });
  await page.goto(paddock.url);
  await say(page, "Explain @a.txt");
  await expect(conversation(page)).toContainText("Done.");
  await expect(await openTab(page, "Audit")).toContainText(/mention.*\/ws\/a\.txt/);
});

test("on a phone, a command's many files are counted, and leave room for their diff", async ({ page, paddock }) => {
  await page.setViewportSize({ width: 390, height: 760 });
  const command = "seq 50; for f in a b c d e f g h; do seq -f $f%g 30 > $f.txt; done # " + "long ".repeat(60);
  await paddock.serve(
    { mounts: { "/ws": { disk: "project" } }, sandbox: { workdir: "/ws" }, permissions: [needsApproval("/ws/**")] },
    { steps: [{ calls: [call("execute", { command })] }] },
  );
  await paddock.needSandbox();
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(approval(page).getByRole("heading", { level: 3 })).toContainText("and 7 more files");
  const height = async () =>
    (
      await approval(page)
        .getByRole("group", { name: /^Diff of/ })
        .boundingBox()
    )?.height;
  await expect.poll(height).toBeGreaterThan(150);
  await press(page, "Use the full window");
  await page.setViewportSize({ width: 390, height: 600 });
  await expect.poll(height).toBeGreaterThan(150);
});

import {
  approval,
  composer,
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

test("every view recovers after a restart, including code that failed to load", async ({ page, paddock }) => {
  paddock.write({ "project/a.txt": "The text.\n" });
  const config = { mounts: { "/": { disk: "project" } } };
  await paddock.serve(config, { steps: [{ text: "Hello." }] });
  await page.route("**/assets/CodeMirror*", (route) => route.abort(), { times: 1 });
  await page.goto(paddock.url);
  await expect(row(page, /^a\.txt/)).toBeVisible();
  await paddock.stop("SIGKILL");
  await say(page, "Kept");
  await expect(page.getByText("Reconnecting")).toBeVisible();
  await expect(composer(page)).toHaveValue("Kept");

  paddock.write({ "project/b.txt": "" });
  await paddock.serve({ ...config, permissions: [needsApproval("/new/**")] }, { steps: [{ text: "Hello." }] });
  await expect(row(page, /^b\.txt/)).toBeVisible();
  await expect(page.getByRole("alert")).toHaveCount(0);
  await expect(await openTab(page, "Rules")).toContainText("/new/**");
  await openTab(page, "Files");
  await row(page, /^a\.txt/).click();
  await expect(viewer(page)).toContainText("The text.");
  await expect(composer(page)).toHaveValue("Kept");
});

test("signing out leaves nothing in any tab, and an outage is not a wrong key", async ({ page, context, paddock }) => {
  await paddock.serve({ server: { keys: [keyFor("ann"), keyFor("bob")] } }, { steps: [{ text: "Hello." }] });
  await page.goto(paddock.url);
  await signIn(page, "nobody");
  await expect(page.getByRole("alert")).toHaveText("The server did not accept that key.");
  await paddock.stop();
  await signIn(page, "ann");
  await expect(page.getByRole("alert")).toHaveText("The server cannot be reached.");
  await paddock.start();
  await signIn(page, "ann");
  await say(page, "A private matter");
  await expect(conversation(page)).toContainText("Hello.");
  await composer(page).fill("A private draft");
  const address = page.url();

  const second = await context.newPage();
  await second.goto(address);
  await signIn(second, "ann");
  await expect(composer(second)).toHaveValue("A private draft");
  second.once("dialog", (dialog) => void dialog.dismiss());
  await press(second, "Sign out");
  await expect(composer(second)).toHaveValue("A private draft");
  second.once("dialog", (dialog) => void dialog.accept());
  await press(second, "Sign out");
  await expect(page.getByLabel("API key")).toBeVisible();
  expect(await page.evaluate(() => localStorage.length + sessionStorage.length)).toBe(0);
  await signIn(page, "bob");
  await expect(page.getByText("No threads yet")).toBeVisible();
  await page.goto(address);
  await expect(page.getByText("This thread cannot be opened")).toBeVisible();
});

test("a reviewer follows a link through sign-in, and is notified of the thread's next request", async ({
  page,
  browser,
  paddock,
}) => {
  const writing = (name: string) => ({
    when: name,
    steps: [{ calls: [write(`/${name}.txt`, name)] }, { text: "Done." }],
  });
  await paddock.serve(
    { server: { keys: [keyFor("ann"), keyFor("bob", { reviewer: true })] }, permissions: [needsApproval("/**")] },
    { scripts: ["one", "two"].map(writing) },
  );
  const owner = await browser.newPage();
  await owner.goto(paddock.url);
  await signIn(owner, "ann");
  await say(owner, "one");
  const id = await owner.getByTitle("The interrupt's id").innerText();

  // A headless browser shows no notifications, and its page always has the focus.
  await page.addInitScript(() => {
    document.hasFocus = () => false;
    function Notification(title: string) {
      document.body.dataset.notified = title;
    }
    Object.assign(window, { Notification: Object.assign(Notification, { requestPermission: () => "granted" }) });
  });
  await page.goto(`${owner.url()}&interrupt=${id}`);
  await signIn(page, "bob");
  await press(page, "Notify me");
  await press(approval(page), /^Approve/);
  await expect(conversation(owner)).toContainText("Done.");
  await owner.getByLabel("Mode").selectOption("accept-edits"); // the owner's next change ends the reviewer's access
  await expect(page.getByText("This request is no longer waiting")).toBeVisible();
  await say(owner, "two");
  await expect(approval(page)).toContainText("/two.txt");
  await expect(page.locator("body")).toHaveAttribute("data-notified", "ann needs a review");

  await approval(page).getByLabel("Reason").fill("Not like this");
  await press(approval(owner), /^Approve/);
  await expect(page.getByText(/You had typed:\s*Not like this/)).toBeVisible();
  await owner.close();
});

import type { Route } from "@playwright/test";
import { approval, call, composer, conversation, expect, needsApproval, press, say, test, write } from "./harness";

const onDisk = { mounts: { "/": { disk: "project" } }, permissions: [needsApproval("/**")] };
const three = { steps: [{ calls: ["a", "b", "c"].map((n) => write(`/${n}.txt`, n)) }, { text: "Done." }] };

test("an edit outlasts navigation, shows in a second tab, and is what Approve the rest runs", async ({
  page,
  context,
  paddock,
}) => {
  paddock.write({ "project/other.txt": "there before\n" });
  await paddock.serve(onDisk, three);
  await page.goto(paddock.url);
  await say(page, "Go");
  const request = (n: number) => approval(page).getByRole("article").nth(n);
  const content = request(0).getByRole("textbox", { name: "content" });
  await press(request(0), "Edit first");
  await content.fill("edited");
  await request(0).getByLabel("file_path").fill("/other.txt ");
  await expect(page.getByRole("button", { name: "Approve all" })).toBeDisabled();
  await request(0).getByLabel("file_path").fill("/other.txt");
  await expect(request(0).locator(".diff-line.deleted")).toContainText("there before");
  await press(request(0), "Approve with edits");
  await expect(request(1)).toBeFocused();
  await press(request(0), "Change");
  await page.getByRole("link", { name: "New thread" }).click();
  await page.goBack();
  await expect(content).toHaveText("edited");

  const second = await context.newPage();
  await second.goto(page.url());
  await approval(second).getByRole("textbox", { name: "content" }).press("End");
  await second.keyboard.type(" twice");
  await expect(content).toHaveText("edited twice");
  await second.close();

  await press(request(1), "Reject");
  await request(2).getByRole("checkbox").check();
  await press(page, "Approve the rest");
  await expect(conversation(page).locator("summary")).toHaveText([/other\.txt.*Edited/, /Rejected/, /Approved/]);
  expect(paddock.read("project/other.txt")).toBe("edited twice");
  expect(() => paddock.read("project/a.txt")).toThrow();
  await expect(composer(page)).toBeFocused();
  await page.getByRole("tab", { name: "Rules" }).click();
  await expect(page.getByRole("tabpanel")).toContainText("write_file on /c.txt");
});

test("Reject all sends each reason, and a stale tab keeps what was typed in it", async ({ page, browser, paddock }) => {
  await paddock.serve(onDisk, three);
  await page.goto(paddock.url);
  await say(page, "Go");
  await approval(page).getByRole("textbox").nth(1).fill("Not b");

  const stale = await browser.newPage();
  await stale.goto(page.url());
  await approval(stale).getByRole("textbox").first().fill("Too slow");
  let release = (): void => undefined;
  const held = new Promise<void>((resolve) => (release = resolve));
  await stale.route("**/runs", (route) => held.then(() => route.continue()));
  await press(stale, "Reject all");

  await press(page, "Reject all");
  await conversation(page)
    .locator("summary")
    .filter({ hasText: /b\.txt.*Rejected/ })
    .click();
  await expect(conversation(page)).toContainText("Not b");
  release();
  await expect(stale.getByText(/stopped waiting before your decision was sent.*Too slow/s)).toBeVisible();
  await stale.close();
});

test("a held change is reviewed by file, and a rejection carries the comments on its lines", async ({
  page,
  paddock,
}) => {
  const lines = "one\ntwo\nthree\nfour\n";
  paddock.write({ "project/a.txt": "keep\nold\n", "project/from.txt": lines, "project/same.txt": "same\n" });
  const command = "printf 'keep\\nnew\\nmore\\n' > a.txt; mv from.txt to.txt; echo five >> to.txt; mv same.txt z.txt";
  await paddock.serve(
    { mounts: { "/ws": { disk: "project" } }, sandbox: { workdir: "/ws" }, permissions: [needsApproval("/ws/**")] },
    { steps: [{ calls: [call("execute", { command })] }, { text: "Done." }] },
  );
  await paddock.needSandbox();
  await page.goto(paddock.url);
  await expect(page.getByText(/^Sandbox: \w+$/)).toBeVisible();
  const counting = new Promise<Route>((resolve) => void page.route(/diffstat.*set=\w/, resolve, { times: 1 }));
  await say(page, "Go");
  const panel = approval(page);
  const held = await counting;
  await expect(panel.getByRole("option")).toHaveCount(0); // the rows would move once the renames are known
  await expect(panel.getByRole("button", { name: "Reject" })).toBeVisible();
  await expect(panel.getByRole("button", { name: "Approve" })).toHaveCount(0);
  await held.continue();
  await expect(panel.getByRole("option")).toHaveText([
    /a\.txt\+2 −1/,
    /from\.txt → \/ws\/to\.txt\+1 −0/,
    /^R.*z\.txt$/,
  ]);
  await press(panel, "Show side by side");
  await expect(panel.locator(".diff-sides").nth(1)).toHaveText(/old.*new/);
  await press(panel, "Comment on deleted line 2");
  await page.keyboard.type("This was right.");
  await panel.getByRole("checkbox", { name: "Viewed" }).check();
  const place = await panel.getByRole("listbox").boundingBox();
  await panel.getByRole("listbox").press("ArrowDown");
  await expect(panel.locator(".diff-line.added")).toHaveText([/five/]);
  expect(await panel.getByRole("listbox").boundingBox()).toEqual(place);
  await press(panel, "Comment on line 5");
  await page.keyboard.type("Why five?");
  await page.reload();
  await expect(panel).toContainText("1 of 3 viewed");
  await press(panel, "Reject");
  await expect(conversation(page)).toContainText(
    "/ws/a.txt:2 (deleted line) > old This was right. /ws/to.txt:5 > five Why five?",
  );
  expect(paddock.read("project/from.txt")).toBe(lines);
});

test("a question is answered with an option or in the user's words", async ({ page, paddock }) => {
  const ask = (question: string) => ({ calls: [call("ask_user", { question, options: ["Red", "Blue"] })] });
  await paddock.serve({ ask_user: true }, { steps: [ask("Which door?"), ask("Which roof?"), { text: "Done." }] });
  await page.goto(paddock.url);
  await say(page, "Go");
  await press(approval(page), "Blue");
  await expect(approval(page)).toContainText("Which roof?");
  await page.getByLabel("Your answer").fill("Slate");
  await page.keyboard.press("Enter");
  await expect(conversation(page)).toContainText("Done.");
  for (const row of await conversation(page).locator("summary").all()) await row.click();
  await expect(conversation(page).locator(".result")).toHaveText(["Blue", "Slate"]);
});

import { approval, conversation, expect, press, row, say, test, viewer } from "./harness";

test("a request can be read and approved by keyboard alone", async ({ page, paddock }) => {
  await paddock.start("demo");
  await page.goto(paddock.url);
  await expect(page.getByRole("textbox", { name: "Message" })).toBeFocused();
  await page.keyboard.type("Go\n");
  await expect(row(page, /kase-kden\.md.*pending/)).toBeVisible();
  async function tabTo(selector: string, key: string) {
    for (let i = 0; i < 30 && !(await page.locator(`${selector}:focus`).count()); i++) await page.keyboard.press(key);
  }
  await tabTo("[role=tree]", "Tab");
  for (const key of ["Home", "ArrowLeft"]) await page.keyboard.press(key);
  await expect(row(page, /field-data/)).toBeHidden();
  for (const key of ["End", "Enter"]) await page.keyboard.press(key);
  await expect(viewer(page)).toContainText("# Dispatch report");
  await tabTo("[role=tab]", "Shift+Tab");
  await page.keyboard.press("ArrowLeft");
  await expect(page.getByRole("tabpanel", { name: "Audit" })).toBeVisible();
  await tabTo(".approval .primary", "Shift+Tab");
  await page.keyboard.press("Enter");
  await expect(conversation(page)).toContainText("The report is filed");
  await expect(page.getByRole("textbox", { name: "Message" })).toBeFocused();
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 375, height: 667 }, hasTouch: true, isMobile: true });

  test("a request is found in the inbox and approved without scrolling", async ({ page, paddock }) => {
    await paddock.start("demo");
    await page.goto(paddock.url);
    await say(page, "Go");
    await expect(approval(page)).toBeVisible();
    await page.goto(paddock.url);
    await press(page, "Threads");
    await press(page, /^Inbox/);
    await page.getByRole("link", { name: /Needs review/ }).tap();
    await expect(approval(page).getByText("# Dispatch report")).toBeInViewport();
    await expect(approval(page)).toContainText("10 lines added");
    await expect(page.getByRole("button", { name: /^Approve/ })).toBeInViewport({ ratio: 0.99 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
    await page.getByRole("button", { name: /^Approve/ }).tap();
    await press(page, "Workspace");
    await expect(row(page, /^kase-kden\.md, added/)).toBeVisible();

    // A list that was hidden renders its rows when it is shown again.
    await press(page, "Threads");
    await press(page, /^All$/);
    for (const pane of ["Chat", "Workspace", "Threads"]) await press(page, pane);
    await expect(page.getByRole("link", { name: /^Go/ })).toBeInViewport();
    await press(page, "Chat");
    await expect(conversation(page).getByText("The report is filed")).toBeInViewport();
  });
});

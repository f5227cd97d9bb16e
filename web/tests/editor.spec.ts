// Nothing that is typed in a file is lost.

import { rmSync } from "node:fs";
import type { Page } from "@playwright/test";
import {
  approval,
  conversation,
  expect,
  needsApproval,
  openTab,
  press,
  row,
  say,
  test,
  viewer,
  write,
} from "./harness";

const onDisk = { mounts: { "/": { disk: "project" } } };
const editor = (page: Page) => page.getByRole("textbox", { name: "File content" });

async function type(page: Page, text: string): Promise<void> {
  await editor(page).press("Control+End");
  await editor(page).pressSequentially(text);
}

test("a conflict shows both versions, which can be merged or overwritten", async ({ page, paddock }) => {
  paddock.write({ "project/a.txt": "one\r\ntwo\r\nthree\r\n" });
  await paddock.serve(onDisk, { steps: [{ text: "Hello." }] });
  await page.goto(`${paddock.url}/?path=/a.txt`);
  async function conflict(text: string, meanwhile: () => void): Promise<void> {
    await press(page, "Edit file");
    await type(page, text);
    meanwhile();
    await press(page, /^Save$/);
  }

  await conflict("mine", () => paddock.write({ "project/a.txt": "ONE\r\ntwo\r\nthree\r\n" }));
  await expect(editor(page)).toContainText(/ONE.*one.*mine/);
  expect(await (await page.request.post(`${paddock.url}/threads/count`, { data: {} })).json()).toBe(0);
  await press(page, "Merge both");
  await expect(viewer(page)).toContainText("Both versions are merged");
  await press(page, /^Save$/);
  await expect(row(page, /^a\.txt, modified$/)).toBeVisible();
  expect(paddock.read("project/a.txt")).toBe("ONE\r\ntwo\r\nthree\r\nmine");

  await conflict("!", () => paddock.write({ "project/a.txt": "ONE\r\ntwo\r\nthree\r\ntheirs" }));
  await press(page, "Merge both");
  await expect(editor(page)).toContainText("<<<<<<< yoursmine!=======theirs>>>>>>> theirs");
  await editor(page).fill("settled");
  paddock.write({ "project/a.txt": "again" });
  await press(page, /^Save$/);
  await press(page, "Overwrite theirs");
  await expect.poll(() => paddock.read("project/a.txt")).toBe("settled");

  await conflict(" twice", () => rmSync(`${paddock.dir}/project/a.txt`));
  await expect(viewer(page).getByRole("alert")).toContainText("deleted");
  await press(page, "Create it again");
  await expect(page.getByRole("button", { name: "Edit file" })).toBeVisible();
  expect(paddock.read("project/a.txt")).toBe("settled twice");
});

test("an edit outlasts a first message, a reload and a slow save during a run", async ({ page, paddock }) => {
  paddock.write({ "project/a.txt": "", "project/b.txt": "" });
  await paddock.serve(onDisk, { steps: [{ text: "Late.", delay: "10m" }] });
  await page.goto(`${paddock.url}/?path=/a.txt`);
  await press(page, "Edit file");
  await type(page, "first");
  await say(page, "Go");
  await expect(page.getByRole("button", { name: "Stop" })).toBeVisible();
  await expect(editor(page)).toHaveText("first");
  await row(page, /^b\.txt/).click();
  await page.reload();
  await expect(page.getByRole("navigation", { name: "Unsaved files" })).toContainText("/a.txt");
  await row(page, /^a\.txt, unsaved/).click();

  let release = (): void => undefined;
  const held = new Promise<void>((resolve) => (release = resolve));
  await page.route(/expect=/, (route) => held.then(() => route.continue()));
  await editor(page).press("Control+s");
  await expect(viewer(page)).toContainText("Saving");
  await type(page, " second");
  release();
  await expect(viewer(page)).toContainText("Unsaved");
  expect(paddock.read("project/a.txt")).toBe("first");
  await page.keyboard.type(" third");
  await page.keyboard.press("Control+s");
  await expect(viewer(page).getByRole("status")).toHaveText("Saved");
  expect(paddock.read("project/a.txt")).toBe("first second third");
  await expect(page.getByRole("button", { name: "Stop" })).toBeVisible();
});

test("a save during a pause stays, and a grant is revoked during a run", async ({ page, paddock }) => {
  paddock.write({ "project/b.txt": "" });
  await paddock.serve(
    { ...onDisk, permissions: [needsApproval("/a.txt")] },
    {
      steps: [
        { calls: [write("/a.txt", "a")] },
        { calls: [write("/b.txt", "blind")] },
        { text: "Late.", delay: "10m" },
      ],
    },
  );
  await page.goto(`${paddock.url}/?path=/b.txt`);
  await say(page, "Go");
  await approval(page)
    .getByRole("checkbox", { name: /write_file on/ })
    .check();
  await press(page, "Edit file");
  await type(page, "mine");
  await press(page, /^Save$/);
  await expect(row(page, /^b\.txt, modified$/)).toBeVisible();
  await press(approval(page), /^Approve/);
  await expect(conversation(page)).toContainText("Failed");
  expect(paddock.read("project/b.txt")).toBe("mine");

  const rules = await openTab(page, "Rules");
  await press(rules, "Revoke");
  await expect(rules).toContainText("No approval has been given");
  await expect(page.getByRole("button", { name: "Stop" })).toBeVisible();
});

// Left to itself, Chromium keeps the replaced text's colour in an inline style, which the page's policy refuses.
test("typing over highlighted text logs no error", async ({ page, paddock }) => {
  paddock.write({ "project/a.js": 'const a = "x";\nlet b = 1; // c\n' });
  await paddock.serve(onDisk, { steps: [{ text: "Hello." }] });
  await page.goto(`${paddock.url}/?path=/a.js`);
  await press(page, "Edit file");
  await expect(editor(page).locator(".keyword")).toHaveCount(2);
  await editor(page).press("Control+Home");
  for (const key of ["ArrowRight", "Shift+ArrowDown", "y", "Control+a", "z"]) await page.keyboard.press(key);
  await expect(editor(page)).toHaveText("z");
  await editor(page).fill("let a;\nlet b;");
  await expect(editor(page).locator(".keyword")).toHaveCount(2);
  // Text can arrive before the browser has reported the selection that it replaces.
  const handled = await editor(page).evaluate((content) => {
    getSelection()?.selectAllChildren(content);
    const input = { inputType: "insertText", data: "let c;", bubbles: true, cancelable: true };
    return !content.dispatchEvent(new InputEvent("beforeinput", input));
  });
  expect(handled).toBe(true);
  await expect(editor(page)).toHaveText("let c;");
  await editor(page).fill("one\ntwo");
  await press(page, /^Save$/);
  await expect.poll(() => paddock.read("project/a.js")).toBe("one\ntwo");
});

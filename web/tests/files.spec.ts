import { readFileSync } from "node:fs";
import { expect, openTab, press, row, test, viewer } from "./harness";

const onDisk = { mounts: { "/": { disk: "project" } } };

test("a save keeps the bytes around the edit, and never overwrites a newer file", async ({ page, paddock }) => {
  paddock.write({ "project/a.py": "\ufeffone\r\ntwo\r\n" });
  await paddock.serve(onDisk, { steps: [{ text: "Hello." }] });
  await page.goto(paddock.url);
  await row(page, /^a\.py/).click();
  const editor = page.getByRole("textbox", { name: "File content" });
  async function append(text: string) {
    await press(page, "Edit file");
    await expect(editor).toBeFocused();
    await editor.press("Control+End");
    await editor.pressSequentially(text);
  }
  await append("three\n");
  await press(page, "Save");
  await expect(row(page, /^a\.py, modified/)).toBeVisible();
  expect(paddock.read("project/a.py")).toBe("\ufeffone\r\ntwo\r\nthree\r\n");

  await append("mine");
  await openTab(page, "Rules");
  await openTab(page, "Files");
  paddock.write({ "project/a.py": "theirs" });
  await press(page, "Save");
  await expect(viewer(page).getByRole("alert")).toContainText("changed while you were editing");
  await expect(editor).toContainText("mine");
  expect(paddock.read("project/a.py")).toBe("theirs");
  page.once("dialog", (dialog) => void dialog.dismiss());
  await press(page, "Discard");
  await expect(editor).toContainText("mine");
  page.once("dialog", (dialog) => void dialog.accept());
  await press(page, "Discard");
  await expect(editor).toHaveText("theirs");
  await expect((await openTab(page, "Audit")).locator("summary").first()).toContainText(/save\/a\.py.*error/);
});

test("uploads, previews and downloads keep every byte", async ({ page, paddock }) => {
  paddock.write({ "project/in/keep.txt": "" });
  await paddock.serve(onDisk, { steps: [{ text: "Hello." }] });
  await page.goto(paddock.url);
  await row(page, /^in$/).click();
  const picture = await page.screenshot({ clip: { x: 0, y: 0, width: 48, height: 48 } });
  const data = Buffer.from([0, 255, 1, 254]);
  await page.locator("input[type=file]").setInputFiles([
    { name: "data.bin", mimeType: "application/octet-stream", buffer: data },
    { name: "picture.png", mimeType: "image/png", buffer: picture },
  ]);
  await expect(viewer(page).getByRole("img", { name: "picture.png" })).toHaveJSProperty("naturalWidth", 48);
  expect(readFileSync(`${paddock.dir}/project/in/picture.png`)).toEqual(picture);
  await expect(page.getByRole("link", { name: /No messages yet/ })).toHaveCount(1);

  page.once("dialog", (dialog) => void dialog.accept());
  await page.locator("input[type=file]").setInputFiles({ name: "keep.txt", mimeType: "", buffer: Buffer.from("new") });
  await expect(row(page, /^keep\.txt, modified/)).toBeVisible();

  await row(page, /^data\.bin/).click();
  await expect(viewer(page)).toContainText("Not a text file");
  let download = page.waitForEvent("download");
  await press(page, "Download");
  expect(readFileSync(await (await download).path())).toEqual(data);

  await openTab(page, "Audit");
  await press(page, /^Export$/);
  await expect(page.getByRole("list", { name: "Exports" })).toContainText(/cannot be verified.*paddock audit verify/);
  download = page.waitForEvent("download");
  await press(page, "This thread's records");
  expect(readFileSync(await (await download).path(), "utf8")).toContain("/in/picture.png");
});

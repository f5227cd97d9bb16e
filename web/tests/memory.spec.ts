// The history of memory files.

import { call, conversation, expect, openTab, press, say, scan, test } from "./harness";

test("a memory file's history shows each change, and restores a version", async ({ page, paddock }) => {
  const file_path = "/memory/AGENTS.md";
  paddock.write({ "memory/AGENTS.md": "Rule 0.\n" });
  const edits = Array.from({ length: 11 }, (_, n) => ({
    calls: [call("edit_file", { file_path, old_string: `Rule ${n}.`, new_string: `<img src=x> Rule ${n + 1}.` })],
  }));
  await paddock.serve(
    { mounts: { "/memory": { disk: "memory" } }, memory: [file_path] },
    { steps: [...edits, { text: "Remembered." }] },
  );
  await page.goto(paddock.url);
  await say(page, "Remember");
  await expect(conversation(page)).toContainText("Remembered.");

  const memory = await openTab(page, "Memory");
  const version = (n: number) => memory.getByRole("article", { name: `Version ${n}`, exact: true });
  await press(memory, "History");
  await expect(version(12)).toContainText(/by \S+.*Current.*in thread/);
  await expect(version(12).locator(".diff-line.added")).toContainText("<img src=x> Rule 11.");
  await scan(page);

  await press(memory, "Older versions");
  await expect(version(1)).toContainText("edited outside Paddock");
  await press(version(1), "Restore version 1");
  await expect(memory).toContainText("Restored version 1.");
  await expect(version(13)).toContainText("Current");
  expect(paddock.read("memory/AGENTS.md")).toBe("Rule 0.\n");
});

test("a memory file that does not exist can be created", async ({ page, paddock }) => {
  await paddock.serve(
    { mounts: { "/m": { disk: "project" } }, memory: ["/m/AGENTS.md"] },
    { steps: [{ text: "Hello." }] },
  );
  await page.goto(paddock.url);
  await press(await openTab(page, "Memory"), "Create /m/AGENTS.md");
  await page.getByRole("textbox", { name: "File content" }).fill("Be brief.");
  await press(page, /^Save$/);
  await expect(page.getByRole("tab", { name: "Changes" })).toContainText("1");
  expect(paddock.read("project/AGENTS.md")).toBe("Be brief.");
});

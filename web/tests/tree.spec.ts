// The tree and the address agree with the disk.

import { rmSync, symlinkSync, writeFileSync } from "node:fs";
import { approval, call, conversation, expect, needsApproval, press, row, say, test, viewer, write } from "./harness";

const onDisk = { mounts: { "/": { disk: "project" } } };

test("the tree follows the disk, whatever the agent did before", async ({ page, paddock }) => {
  paddock.write({ "project/old/a.txt": "a" });
  const calls = [call("delete", { file_path: "/old" }), write("/new/b.txt", "b")];
  await paddock.serve(
    { ...onDisk, permissions: [needsApproval("/ghost.txt")] },
    { steps: [{ calls }, { calls: [write("/ghost.txt", "boo")] }, { text: "Done." }] },
  );
  await page.goto(paddock.url);
  await say(page, "Go");
  await row(page, /^ghost\.txt, pending/).click();
  await press(approval(page), /^Reject/);
  await expect(viewer(page)).toContainText("The proposed file has not been written");
  await expect(row(page, /^a\.txt, deleted/)).toBeVisible();

  paddock.write({ "project/old/a.txt": "a", "project/old/c.txt": "c" });
  rmSync(`${paddock.dir}/project/new`, { recursive: true });
  await press(page, "Refresh files");
  await expect(page.getByRole("treeitem")).toHaveText(["old", "a.txt", "c.txt"]);
  await row(page, /^a\.txt$/).click();
  await expect(viewer(page).getByRole("textbox")).toHaveText("a");
});

test("whatever is listed opens, and Back returns to it", async ({ page, paddock }) => {
  paddock.write({ "project/real/in.txt": "inside", "project/a\\b.txt": "backslash" });
  symlinkSync("real", `${paddock.dir}/project/link`);
  writeFileSync(Buffer.from(`${paddock.dir}/project/caf\xe9.txt`, "latin1"), "latin");
  for (let i = 0; i <= 1000; i++) paddock.write({ [`project/zz/${1000 + i}`]: "" });
  await paddock.serve(onDisk, { steps: [{ text: "Hello." }] });
  await page.goto(paddock.url);
  await row(page, /^link/).click();
  for (const [name, content] of [
    [/^in\.txt/, "inside"],
    [/^a\\b/, "backslash"],
    [/^caf<\\xE9>/, "latin"],
  ] as const) {
    await row(page, name).click();
    await expect(viewer(page).getByRole("textbox")).toHaveText(content);
  }
  await page.goBack();
  await expect(viewer(page).getByRole("textbox")).toHaveText("backslash");

  for (let i = 0; i < 2; i++) {
    await page.getByLabel("Go to path").fill("zz/2000");
    await page.keyboard.press("Enter");
    await expect(row(page, /^2000/)).toBeInViewport();
    await row(page, /^zz/).click();
    await expect(row(page, /^2000/)).toBeHidden();
  }
  rmSync(Buffer.from(`${paddock.dir}/project/caf\xe9.txt`, "latin1"));
});

test("a write moves neither the tree nor the open file", async ({ page, paddock }) => {
  const lines = Array.from({ length: 300 }, (_, i) => `line ${i}\n`).join("");
  for (let i = 100; i < 200; i++) paddock.write({ [`project/${i}.txt`]: lines });
  const edit = call("edit_file", { file_path: "/100.txt", old_string: "line 299", new_string: "the end" });
  await paddock.serve(onDisk, { steps: [{ calls: [write("/0.txt", ""), edit] }, { text: "Done." }] });
  await page.request.post(`${paddock.url}/threads`, { data: { thread_id: "t" } });
  await page.goto(`${paddock.url}/?thread=t&path=/100.txt`);
  await row(page, /^100/).waitFor();
  await page.getByRole("tree").evaluate((tree) => tree.scrollTo(0, 1e6));
  await viewer(page).getByRole("textbox").press("Control+End");
  await expect(viewer(page).getByText("line 299")).toBeInViewport();
  await say(page, "Go");
  await expect(viewer(page).getByText("the end")).toBeInViewport();
  await expect(conversation(page)).toContainText("Done.");
  await expect(row(page, /^199/)).toHaveAttribute("aria-setsize", "101");
  await expect(row(page, /^199/)).toBeInViewport();
});

test("an upload goes to the project, and names the file that failed", async ({ page, paddock }) => {
  await paddock.serve({ mounts: { "/ws": { disk: "project" } } }, { steps: [{ text: "Hello." }] });
  await page.goto(paddock.url);
  await expect(page.getByRole("button", { name: "Upload to /ws" })).toBeVisible();
  paddock.write({ "1.txt": "one", "2.bin": Buffer.alloc(17 << 20), "3.txt": "three" });
  await page.locator("input[type=file]").setInputFiles(["1.txt", "2.bin", "3.txt"].map((n) => `${paddock.dir}/${n}`));
  await expect(page.getByRole("alert")).toContainText(/2\.bin was not uploaded.*limit is 16\.8 MB.*1\.txt, 3\.txt/s);
  expect(paddock.read("project/3.txt")).toBe("three");

  for (const [typed, content] of Object.entries({ "1.txt": "one", "ws/3.txt": "three", "/ws/1.txt": "one" })) {
    await page.getByLabel("Go to path").fill(typed);
    await page.keyboard.press("Enter");
    await expect(viewer(page).getByRole("textbox")).toHaveText(content);
  }
});

test("links and paths open files, on a phone too", async ({ page, paddock }) => {
  paddock.write({
    "project/docs/a.md": "\ufeff---\r\ntitle: A\r\n---\r\nSee [the code](../src/my%20b.txt#top).\r\n",
    "project/src/my b.txt": Array.from({ length: 50 }, (_, i) => `line ${i}.`).join("\n"),
  });
  const text = "I read `docs/a.md:3` and /ws/docs/a.md, and/or `a.b`.";
  await paddock.serve({ mounts: { "/ws": { disk: "project" } } }, { steps: [{ text }] });
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(conversation(page).getByRole("link")).toHaveText(["docs/a.md:3", "/ws/docs/a.md"]);
  await conversation(page).getByRole("link").first().click();
  await expect(viewer(page).locator("pre")).toHaveText("title: A");
  await expect(viewer(page).getByRole("heading")).toHaveCount(0);

  await page.setViewportSize({ width: 667, height: 375 });
  await page.reload();
  await viewer(page).getByRole("link", { name: "the code" }).click();
  await expect(viewer(page).getByText("line 8.")).toBeInViewport();
  await press(page, "Show the tree");
  await row(page, /^my b/).click();
  await expect(page.getByRole("tree")).toBeHidden();
  await page.setViewportSize({ width: 375, height: 667 });
  await page.reload();
  await expect(page.getByRole("tree")).toBeVisible();
  await press(page, "Edit file");
  await expect(page.getByRole("tree")).toBeHidden();
  await press(page, "Chat");
  await page.reload();
  await expect(conversation(page)).toBeVisible();
});

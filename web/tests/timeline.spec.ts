import { call, conversation, expect, openTab, press, say, test, write } from "./harness";

test("each turn has its diff, its undo and its redo", async ({ page, paddock }) => {
  paddock.write({ "project/big.log": `first\n${"0123456789012345678901234567890123\n".repeat(100_000)}` });
  const grow = call("edit_file", { file_path: "/big.log", old_string: "first\n", new_string: "first\nmore\n" });
  await paddock.serve(
    { mounts: { "/": { disk: "project" } } },
    {
      scripts: [{ when: "log", steps: [{ calls: [grow] }, { text: "Logged." }] }],
      steps: [{ calls: [write("/x/y/a.txt", "alpha"), write("/x/y/b.txt", "beta")] }, { text: "Written." }],
    },
  );
  await page.request.post(`${paddock.url}/threads`, { data: { thread_id: "t" } });
  await page.request.put(`${paddock.url}/paddock/file?thread=t&path=/mine.txt`, { data: "mine" });
  await page.goto(`${paddock.url}/?thread=t`);
  const changes = await openTab(page, "Changes");
  const steps = changes.getByRole("list", { name: "Timeline" }).getByRole("link");
  await expect(steps).toHaveText([/All changes/, /Saved.*mine\.txt/]);
  await expect(changes.getByRole("button", { name: "Undo last turn" })).toBeDisabled();

  await say(page, "Write two");
  await expect(conversation(page)).toContainText("Written.");
  await say(page, "Grow the log");
  await expect(steps).toHaveText([/All changes/, /Turn 2Grow the log1 file/, /Turn 1Write two2 files/, /Saved/]);
  await steps.nth(1).click();
  await expect(changes).toContainText("1 line added, 0 deleted");
  await steps.nth(2).click();
  await changes.getByRole("option", { name: "b.txt" }).click();
  await page.reload();
  await expect(changes.getByRole("option")).toHaveCount(2);
  await expect(changes).toContainText("beta");

  await press(changes, "Undo turn 1");
  await expect(changes.getByRole("region", { name: "Confirm" }).getByRole("listitem")).toHaveText([
    "/x/y/a.txt",
    "/x/y/b.txt",
  ]);
  await press(changes, /^Undo$/);
  await expect(changes).toContainText("Undone: 0 restored, 2 removed.");
  await press(changes, "Undo last turn");
  await press(changes, /^Undo$/);
  await expect(changes).toContainText("Undone: 1 restored, 0 removed.");
  await press(changes, "Redo turn 1");
  await expect(changes).toContainText("Redone: 2 restored, 0 removed.");
  expect(paddock.read("project/x/y/a.txt")).toBe("alpha");

  paddock.write({ "project/x/y/a.txt": "a person's" });
  await press(changes, "Undo last turn");
  await press(changes, /^Undo$/);
  await expect(changes.getByRole("alert")).toContainText("/x/y/a.txt changed since, and your version would be lost");
  expect(paddock.read("project/x/y/a.txt")).toBe("a person's");
});

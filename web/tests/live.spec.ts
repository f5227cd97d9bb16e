import { conversation, expect, press, row, say, test, viewer, write } from "./harness";

for (const [kind, mount] of Object.entries({ state: { state: true }, disk: { disk: "project" } })) {
  test(`the page follows 50 writes on ${kind}, and opens each file`, async ({ page, paddock }) => {
    const numbers = Array.from({ length: 50 }, (_, i) => String(i + 1).padStart(2, "0"));
    const writing = (n: string) => ({ calls: [write(`/notes/${n}.md`, `Note ${n} is here.\n`)] });
    // Ten prompts write a file each, which must open. One more writes forty in a row.
    const single = numbers.slice(0, 10);
    await paddock.serve(
      { mounts: { "/": mount } },
      {
        scripts: single.map((n) => ({ when: `note ${n}`, steps: [writing(n), { text: `Wrote ${n}.` }] })),
        steps: [...numbers.slice(10).map((n) => ({ ...writing(n), delay: "50ms" })), { text: "Wrote them all." }],
      },
    );
    let streams = 0;
    page.on("request", (request) => (streams += Number(request.url().includes("/paddock/events"))));
    await page.goto(paddock.url);

    for (const n of single) {
      await say(page, `Write note ${n}`);
      await expect(viewer(page)).toContainText(`Note ${n} is here.`);
      await expect(conversation(page)).toContainText(`Wrote ${n}.`);
      await expect(page.getByRole("button", { name: "Stop" })).toBeHidden();
    }
    await say(page, "Write the rest");
    await expect(conversation(page)).toContainText("Wrote them all.");
    await expect(viewer(page)).toContainText("Note 50 is here.");
    await expect(page.getByRole("tab", { name: "Changes" })).toContainText("50");
    await expect(row(page, /^50\.md, added/)).toBeAttached();

    await press(page, "Edit file");
    await page.getByRole("textbox", { name: "File content" }).fill("Saved after fifty writes.");
    await press(page, "Save");
    await expect(viewer(page).locator(".prose")).toHaveText("Saved after fifty writes.");
    if (kind === "disk") expect(paddock.read("project/notes/50.md")).toBe("Saved after fifty writes.");
    expect(streams).toBe(1);
  });
}

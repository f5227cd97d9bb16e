import { approval, conversation, expect, needsApproval, press, row, say, test, viewer, write } from "./harness";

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

test("on a busy page, the conversation follows its end until the user scrolls up", async ({ page, paddock }) => {
  const steps = (name: string, count: number) => [
    ...Array.from({ length: count }, (_, i) => ({ calls: [write(`/${name}/${i}.md`, "A note.\n")], delay: "20ms" })),
    { text: `Wrote the ${name} notes.` },
  ];
  await paddock.serve(
    { mounts: { "/": { state: true } }, permissions: [needsApproval("/plan.md")] },
    {
      scripts: [{ when: "second", steps: [{ calls: [write("/plan.md", "Go on.\n")] }, ...steps("second", 10)] }],
      steps: steps("first", 90),
    },
  );
  // React schedules its renders through a message channel. On a busy page, frames are drawn before they run.
  await page.addInitScript(() => {
    window.MessageChannel = class extends MessageChannel {
      constructor() {
        super();
        const post = this.port2.postMessage.bind(this.port2);
        this.port2.postMessage = (message) => void setTimeout(() => post(message, []), 500);
      }
    };
    // A list that has stopped following can reach its end again by chance, so every render is checked.
    new MutationObserver(() => {
      const list = document.querySelector(".transcript");
      if (list && list.scrollHeight - list.scrollTop - list.clientHeight > 100) document.body.dataset.behind = "";
    }).observe(document, { childList: true, subtree: true });
  });
  await page.setViewportSize({ width: 1440, height: 450 });
  await page.goto(paddock.url);
  await say(page, "Write the first notes");
  await expect(conversation(page).getByText("Wrote the first notes.")).toBeInViewport();
  expect(await page.locator("body").getAttribute("data-behind")).toBeNull();

  await page.setViewportSize({ width: 1440, height: 900 });
  await say(page, "Write the second notes");
  await expect(conversation(page).getByText("Needs review")).toBeInViewport();
  await conversation(page).hover();
  await page.mouse.wheel(0, -100_000);
  await expect(conversation(page).getByText("Write the first notes")).toBeInViewport();
  await press(approval(page), "Approve");
  await expect(page.getByRole("tab", { name: "Changes" })).toContainText("101");
  await expect(page.getByRole("button", { name: "Stop" })).toBeHidden();
  await expect(conversation(page).getByText("Write the first notes")).toBeInViewport();
});

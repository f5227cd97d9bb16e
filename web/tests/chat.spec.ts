import { approval, composer, conversation, expect, needsApproval, press, say, test, write } from "./harness";

const endless = { text: "word ".repeat(5000), word_delay: "100ms" };

test("a draft stays with its thread, even when the browser's storage is full", async ({ page, paddock }) => {
  await paddock.serve({ permissions: [needsApproval("/**")] }, { steps: [{ calls: [write("/a.txt", "A")] }] });
  await page.goto(paddock.url);
  await say(page, "First");
  await expect(page).toHaveTitle("(1) First · Paddock");
  await composer(page).fill("For the first");
  await expect(page.getByText("Sending a message withdraws the request.")).toBeVisible();
  await page.getByRole("link", { name: "New thread" }).click();
  await expect(composer(page)).toHaveValue("");
  await composer(page).fill("For a new one");
  await page.reload();
  await expect(composer(page)).toHaveValue("For a new one");
  await page.goBack();
  await expect(composer(page)).toHaveValue("For the first");

  await page.evaluate(() => {
    for (let size = 1 << 22; size >= 1; size >>= 1) {
      try {
        localStorage.setItem("filler", (localStorage.getItem("filler") ?? "") + "x".repeat(size));
      } catch {
        // The next size may fit.
      }
    }
  });
  await composer(page).fill("For the first, and longer");
  await expect(page.getByText("storage is full")).toBeVisible();
  page.on("dialog", (dialog) => void dialog.accept());
  await page.reload();
  await expect(composer(page)).toHaveValue("For the first, and longer");
});

test("a queued message waits through a review, or goes to the run at once", async ({ page, paddock }) => {
  const scripts = [
    { when: "Talk", steps: [endless] },
    { when: "Next", steps: [{ text: "" }] },
  ];
  await paddock.serve(
    { permissions: [needsApproval("/**")] },
    { scripts, steps: [{ calls: [write("/a.txt", "A")] }, { text: "Written." }] },
  );
  // The message is typed while the first is still on its way.
  await page.route(
    "**/runs",
    (route) =>
      page
        .getByRole("textbox", { name: "Message" })
        .fill("Next")
        .then(() => page.keyboard.press("Enter"))
        .then(() => route.continue()),
    { times: 1 },
  );
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(approval(page)).toBeVisible();
  await page.reload();
  await expect(page.getByText("Sends when the run ends")).toBeVisible();
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText(/Written\.\s*Next\s*The model ended its turn without a reply/);

  await say(page, "Talk");
  await expect(conversation(page)).toContainText("word word");
  await say(page, "Be brief");
  await press(page, "Send now");
  await expect(page.getByText("The model gets it at its next step")).toBeVisible();
  await press(page, "Stop");
  await expect(page.getByText("The run was stopped.")).toBeVisible();
  await expect(conversation(page)).toContainText("Be brief");
  // The earlier run's warning about its empty reply has gone too.
  await expect(page.locator("body")).not.toContainText(/context canceled|Failed|next step|empty reply/);
});

test("a queued message is sent when its run ends, though another thread is open", async ({ page, paddock }) => {
  await paddock.serve(
    { mounts: { "/": { disk: "project" } } },
    { scripts: [{ when: "Next", steps: [{ calls: [write("/a.txt", "A")] }, { text: "Written." }] }], steps: [endless] },
  );
  await page.goto(paddock.url);
  await say(page, "Talk");
  await expect(conversation(page)).toContainText("word word");
  await say(page, "Next");
  const runs = `${paddock.url}/threads/${new URL(page.url()).searchParams.get("thread") ?? ""}/runs`;
  await page.getByRole("link", { name: "New thread" }).click();
  const [run] = (await (await fetch(runs)).json()) as { run_id: string }[];
  expect((await fetch(`${runs}/${run?.run_id ?? ""}/cancel`, { method: "POST" })).ok).toBe(true);
  await expect(() => expect(paddock.read("project/a.txt")).toBe("A")).toPass();
  await page.goBack();
  await expect(conversation(page).locator(".prompt")).toHaveText(["Talk", "Next"]);
  await expect(page.getByText("Take back")).toBeHidden();
});

test("a run's warnings leave Approve in view, and can be dismissed", async ({ page, paddock }) => {
  const names = Array.from({ length: 30 }, (_, i) => `broken-${i}`);
  paddock.write(Object.fromEntries(names.map((name) => [`project/skills/${name}/SKILL.md`, "No front matter."])));
  await paddock.serve(
    { mounts: { "/": { disk: "project" } }, skills: ["/skills"], permissions: [needsApproval("/**")] },
    { steps: [{ calls: [write("/a.txt", "A")] }, { text: "Done." }] },
  );
  await page.goto(paddock.url);
  await say(page, "Go");
  const dismiss = page.getByRole("button", { name: "Dismiss warnings" });
  await expect(dismiss).toBeVisible();
  await expect(page.getByRole("button", { name: /^Approve/ })).toBeInViewport({ ratio: 1 });
  await page.reload();
  await dismiss.click();
  await page.reload();
  await expect(approval(page)).toBeVisible();
  await expect(dismiss).toBeHidden();
});

test("a command is picked from the menu, and the mode binds the agent", async ({ page, paddock }) => {
  paddock.write({ "project/commands/ship.md": "---\ndescription: Ships it\n---\nRelease $ARGUMENTS now." });
  await paddock.serve(
    { mounts: { "/": { disk: "project" } }, commands: ["/commands"] },
    { scripts: [{ when: "Release v2 now", steps: [{ calls: [write("/a.txt", "A")] }, { text: "Tried." }] }] },
  );
  await page.goto(paddock.url);
  await page.getByLabel("Mode").selectOption("plan");
  await composer(page).fill("/sh");
  await expect(page.getByRole("option", { name: "/ship Ships it" })).toBeVisible();
  await page.keyboard.type("\nv2\n");
  await expect(conversation(page)).toContainText(/\/ship v2.*Denied.*Tried\./s);
  await expect(page.getByLabel("Mode")).toHaveValue("plan");
  await page.getByLabel("Mode").selectOption("default");
  await expect(page.getByLabel("Mode")).toHaveValue("default");
  await say(page, "/ship v2");
  await expect(conversation(page)).toContainText("Allowed");
  expect(paddock.read("project/a.txt")).toBe("A");
});

test("a thread is renamed, found by its new title, and deleted", async ({ page, paddock }) => {
  await paddock.serve({}, { steps: [{ text: "Hello." }] });
  await page.goto(paddock.url);
  await say(page, "Go");
  await press(page, "Rename thread");
  await page.getByRole("textbox", { name: "Title" }).fill("Éclair recipe");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Éclair recipe");
  await page.getByLabel("Search threads").fill("Go");
  await expect(page.getByText("No thread has that")).toBeVisible();
  await page.getByLabel("Search threads").fill("éCLAIR");
  await expect(page.getByRole("link", { name: /Éclair/ })).toBeVisible();
  await page.getByLabel("Search threads").clear();
  await press(page, "Delete thread");
  await press(page, /^Delete$/);
  await expect(page.getByText("No threads yet")).toBeVisible();
  await expect(composer(page)).toBeEnabled();
});

test("only the open thread's header is shown", async ({ page, paddock }) => {
  await paddock.serve({}, { steps: [{ text: "Hello." }] });
  await page.goto(paddock.url);
  await say(page, "First");
  await expect(conversation(page)).toContainText("Hello.");
  await page.getByRole("link", { name: "New thread" }).click();
  await expect(page.getByRole("main").locator("header.bar h1")).toHaveText(["New thread"]);
});

test("a tab that has not heard of a request leaves another tab's decisions alone", async ({ page, paddock }) => {
  const calls = [write("/a.txt", "A"), write("/b.txt", "B")];
  await paddock.serve(
    { permissions: [needsApproval("/**")] },
    { scripts: [{ when: "Write", steps: [{ calls }] }], steps: [{ text: "Hello." }] },
  );
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(conversation(page)).toContainText("Hello.");
  const hidden = await page.context().newPage();
  await hidden.goto(page.url());
  await expect(conversation(hidden)).toContainText("Hello.");
  await expect(hidden.getByRole("button", { name: "Stop" })).toBeHidden();
  await hidden.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });

  await say(page, "Write");
  await expect(approval(page).locator(".diff-line.added")).toHaveCount(2);
  await press(approval(page).getByRole("article").first(), "Reject");
  // Once the hidden tab shows this draft, it has seen the decision too.
  await composer(page).fill("Later");
  await expect(composer(hidden)).toHaveValue("Later");
  await page.reload();
  await expect(approval(page)).toContainText("1 of 2 decided");
});

import {
  approval,
  call,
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

const onDisk = { mounts: { "/": { disk: "project" } }, permissions: [needsApproval("/**")] };

test("several requests are decided one by one, or all at once", async ({ page, paddock }) => {
  paddock.write({ "project/old/gone.txt": "last words\n" });
  const calls = [write("/a.txt", "A"), write("/b.txt", "B"), call("delete", { file_path: "/old" })];
  await paddock.serve(onDisk, { steps: [{ calls }, { text: "Done." }] });
  await page.goto(paddock.url);
  await say(page, "Go");
  await row(page, /^gone\.txt, pending deletion/).click();
  await expect(viewer(page)).toContainText("last words");
  const request = (n: number) => approval(page).getByRole("article").nth(n);
  await press(request(0), "Reject");
  await press(request(1), "Approve");
  await request(2).getByRole("textbox").fill("Keep that folder");
  await press(request(2), "Respond");
  await press(page, "Send decisions");
  await expect(conversation(page).locator("summary")).toHaveText([/Rejected/, /Approved/, /Answered/]);
  expect([paddock.read("project/b.txt"), paddock.read("project/old/gone.txt")]).toEqual(["B", "last words\n"]);
  expect(() => paddock.read("project/a.txt")).toThrow();

  await page.getByRole("link", { name: "New thread" }).click();
  await say(page, "Again");
  await press(page, "Approve all");
  await expect(row(page, /^gone\.txt, deleted/)).toBeVisible();
  expect(paddock.read("project/a.txt")).toBe("A");
});

test("a subagent's work shows under its task, and its request names it", async ({ page, paddock }) => {
  const task = call("task", { subagent_type: "scribe", description: "Draft the memo" });
  await paddock.serve(
    { ...onDisk, subagents: [{ name: "scribe", description: "Writes.", system_prompt: "Write." }] },
    {
      scripts: [
        { when: "memo", steps: [{ text: "Drafting.", calls: [write("/memo.md", "Hi")] }, { text: "Drafted." }] },
      ],
      steps: [{ calls: [task] }, { text: "Delegated.", usage: { input: 1200, output: 34 } }],
    },
  );
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(approval(page)).toContainText("Subagent scribe");
  await page.reload();
  await expect(conversation(page).locator(".task")).toContainText("Drafting.");
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText("Delegated.");
  await conversation(page).getByText("scribe").click();
  await expect(conversation(page).locator(".task")).toContainText(/Approved.*Drafted\./);
  await expect(page.getByText("1.2K in · 34 out · cost unknown")).toBeVisible();
});

test("the cost of the thread and of its latest turn is shown", async ({ page, paddock }) => {
  await paddock.serve(
    { ...onDisk, model: { name: "script:script.json", price: { input: 2, output: 10 } } },
    { steps: [{ text: "Done.", usage: { input: 1000, output: 100 } }] },
  );
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(page.getByText("cost $0.003 ·")).toBeVisible();
  await say(page, "Again");
  await expect(page.getByText("cost $0.006 (this turn $0.003)")).toBeVisible();
});

test("a grant answers the same request until it is revoked", async ({ page, paddock }) => {
  const turn = (when: string) => ({ when, steps: [{ calls: [write("/a.txt", when)] }, { text: `Wrote ${when}.` }] });
  await paddock.serve(onDisk, { scripts: ["one", "two", "three"].map(turn) });
  await page.goto(paddock.url);
  await say(page, "one");
  await page.getByRole("checkbox", { name: "allow write_file on /a.txt" }).check();
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText("Wrote one.");
  await say(page, "two");
  await expect(conversation(page)).toContainText("Wrote two.");
  const rules = await openTab(page, "Rules");
  await press(rules, "Revoke");
  await expect(rules).toContainText("No approval has been given");
  await rules.getByLabel("Path to explain").fill("/x/y");
  await expect(rules).toContainText("rule 1 (interrupt write /**)");
  await say(page, "three");
  await expect(approval(page)).toBeVisible();
  expect(paddock.read("project/a.txt")).toBe("two");
});

test("a reply streams, is rejoined after a reload, and can be stopped", async ({ page, paddock }) => {
  const text = `**First** ${"word ".repeat(5000)}last`;
  await paddock.serve(
    {},
    { scripts: [{ when: "next", steps: [{ text: "Heard." }] }], steps: [{ text, word_delay: "100ms" }] },
  );
  await page.goto(paddock.url);
  await say(page, "Talk");
  await expect(conversation(page)).toContainText("First word word");
  await page.reload();
  await expect(conversation(page).locator("strong")).toHaveText("First");
  await say(page, "Next");
  await expect(page.getByText("Sends when the run ends")).toBeVisible();
  await press(page, "Stop");
  await expect(conversation(page)).toContainText(/word\s*Stopped\.\s*Next\s*Heard\./);
});

test("text from models and files stays text", async ({ page, paddock }) => {
  const text = [
    "<script>document.title = 'ran'</script><b>bold</b>",
    `![chart](http://127.0.0.1:9/chart.png) [click](javascript:void(0)) &copy;`,
    "```go\nfunc main() {}\n```",
  ].join("\n\n");
  const calls = [write("/report\u202edm.sh", "echo \u001b[2Kok\u200b\r\n")];
  await paddock.serve({ permissions: [needsApproval("/**")] }, { steps: [{ text, calls }] });
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(approval(page)).toContainText("/reportU+202Edm.sh");
  await expect(approval(page)).toContainText("echo U+001B[2KokU+200B\\r");
  await expect(row(page, /^report<U\+202E>dm\.sh, pending/)).toBeVisible();
  await expect(conversation(page)).toContainText("<script>document.title = 'ran'</script><b>bold</b>");
  await expect(conversation(page)).toContainText("Image not loaded: chart click ©");
  await expect(conversation(page).locator("script, b, img, a")).toHaveCount(0);
  await expect(conversation(page).locator("[style*=syntax-keyword]")).toHaveText("func");
});

// The dispatch desk and the team assistant, on every kind of mount.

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

const backends = { state: { state: true }, disk: { disk: "project" }, store: { store: "team" } };

const desk = {
  steps: [
    { calls: [write("/notes/field.md", "# Field data\n")] },
    { calls: [write("/reports/kase.md", "KASE is high.\n")], delay: "300ms" },
    { text: "The report is filed.", if_failed: { text: "The report is not filed." } },
  ],
};

for (const [kind, mount] of Object.entries(backends)) {
  const mounts = (path: string) => (kind === "state" ? {} : { [path]: mount });

  test(`the dispatch desk on ${kind}: reject, edit, approve`, async ({ page, paddock }) => {
    await paddock.serve({ mounts: mounts("/"), permissions: [needsApproval("/reports/**")] }, desk);
    await page.goto(paddock.url);
    await say(page, "File a report");
    await expect(row(page, /^field\.md, added/)).toBeVisible();
    await expect(row(page, /^reports, pending/)).toBeVisible();
    await row(page, /^kase\.md, pending/).click();
    await expect(viewer(page).locator(".added")).toContainText("KASE is high.");
    await press(viewer(page), "Preview");
    await expect(viewer(page).locator(".prose")).toHaveText("KASE is high.");
    await expect(approval(page)).toContainText("rule 1 (interrupt write /reports/**)");

    await page.getByRole("textbox", { name: "Reason" }).fill("Too short");
    await press(page, /^Reject/);
    await expect(conversation(page)).toContainText("The report is not filed.");
    await expect(row(page, /kase\.md|reports/)).toHaveCount(0);
    await conversation(page).getByText("Rejected").click();
    await expect(conversation(page)).toContainText("Their reason: Too short");

    await page.getByRole("link", { name: "New thread" }).click();
    await say(page, "File a report");
    await press(page, "Edit first");
    await page.getByRole("textbox", { name: "content", exact: true }).fill("KASE is very high.");
    await press(page, /^Approve/);
    await row(page, /^kase\.md, added, needs approval/).click();
    await expect(viewer(page)).toContainText("KASE is very high.");
    await expect(conversation(page)).toContainText("The report is filed.");

    await say(page, "Once more");
    await expect(row(page, /^kase\.md, pending change/)).toBeVisible();
    await press(page, /^Approve/);
    await expect(row(page, /pending/)).toHaveCount(0);
    await expect(viewer(page).locator(".prose")).toHaveText("KASE is high.");
    if (kind === "disk") expect(paddock.read("project/reports/kase.md")).toBe("KASE is high.\n");
  });

  test(`the team assistant on ${kind}: memory, an edit, a command, a denial, the audit, undo`, async ({
    page,
    paddock,
  }) => {
    paddock.write({
      "project/.env": "MOTTO=unseen\n",
      "memory/AGENTS.md": "Money is in whole cents.\n",
      "skills/pricing/SKILL.md": "---\nname: pricing\ndescription: How discounts work.\n---\n",
    });
    const file_path = "/workspace/src/price.sh";
    await paddock.serve(
      {
        mounts: {
          ...mounts("/workspace"),
          "/memory": { disk: "memory" },
          "/skills": { disk: "skills", read_only: true },
        },
        memory: ["/memory/AGENTS.md"],
        skills: ["/skills"],
        permissions: [{ operations: ["read", "write"], paths: ["/**/.env"], mode: "deny" }],
        interrupt_on: { edit_file: true, execute: true },
        sandbox: { enabled: true, workdir: "/workspace" },
      },
      {
        scripts: [
          { when: "begin", steps: [{ calls: [write(file_path, "echo price $((10))\n")] }, { text: "Begun." }] },
        ],
        steps: [
          { calls: [call("edit_file", { file_path, old_string: "10", new_string: "100 - 10" })] },
          { calls: [call("execute", { command: "sh src/price.sh; cat .env" })] },
          { calls: [call("read_file", { file_path: "/workspace/.env" })] },
          { text: "All done." },
        ],
      },
    );
    await paddock.needSandbox();
    await page.goto(paddock.url);
    await expect(row(page, /^skills, read-only/)).toBeVisible();
    await say(page, "Begin");
    await expect(conversation(page)).toContainText("Begun.");
    await say(page, "Fix the price");
    await expect(row(page, /^price\.sh, pending/)).toBeVisible();
    await expect(approval(page).locator("mark")).toHaveText("100 - ");
    await press(page, /^Approve/);
    await expect(approval(page)).toContainText("$ sh src/price.sh; cat .env");
    await press(page, /^Approve/);
    await expect(conversation(page)).toContainText("All done.");
    await expect(conversation(page)).toContainText(/price 90\s+cat: \.env: No such file/);
    await expect(conversation(page)).toContainText("Denied");
    await expect(row(page, /\.env/)).toHaveCount(0);

    const memory = await openTab(page, "Memory");
    await expect(memory).toContainText("Money is in whole cents.");
    await expect(memory).toContainText("How discounts work.");

    const audit = await openTab(page, "Audit");
    await expect(audit).toContainText("Chain intact");
    await expect(audit).toContainText("exit 1");
    await audit.getByLabel("Decision").selectOption("deny");
    await expect(audit.locator("summary")).toHaveText([/read_file.*\.env.*rule 1 \(deny/]);

    const changes = await openTab(page, "Changes");
    await expect(changes).toContainText("$((100 - 10))");
    await changes.getByRole("button", { name: "Undo last turn" }).dblclick(); // this only asks for confirmation
    await press(changes, /^Undo$/);
    await expect(changes).toContainText("Undone: 1 restored, 0 removed.");
    await expect(changes).toContainText("$((10))");
    await expect(conversation(page)).toContainText("Paddock told the model");
    if (kind === "disk") expect(paddock.read("project/src/price.sh")).toBe("echo price $((10))\n");
  });
}

test("a pause survives a reload and a crash, and shows in a second tab", async ({ page, context, paddock }) => {
  await paddock.serve({ permissions: [needsApproval("/reports/**")] }, desk);
  await page.goto(paddock.url);
  await say(page, "File a report");
  const id = await approval(page).getByTitle("The interrupt's id").innerText();
  expect(id).toMatch(/^[0-9a-f]{32}$/);
  await page.reload();
  await expect(approval(page)).toContainText(id);
  await expect(row(page, /kase\.md.*pending/)).toBeVisible();

  const second = await context.newPage();
  await second.goto(paddock.url);
  await press(second, /^Inbox/);
  await second.getByRole("link", { name: /File a report.*Needs review/ }).click();
  await expect(approval(second)).toContainText(id);

  await paddock.stop("SIGKILL");
  await expect(page.getByText("Reconnecting")).toBeVisible();
  await press(page, /^Approve/);
  await expect(approval(page).getByRole("alert").last()).toHaveText("The server cannot be reached.");
  await paddock.start();
  await expect(page.getByText("Reconnecting")).toBeHidden();
  await expect(approval(page)).toContainText(id);
  await press(page, /^Approve/);
  for (const tab of [page, second]) {
    await expect(conversation(tab).getByText("The report is filed.")).toHaveCount(1);
    await expect(row(tab, /^kase\.md, added/)).toBeVisible();
    await expect(approval(tab)).toBeHidden();
  }
  await expect(second.getByText("Nothing needs your review")).toBeVisible();
});

test("the demo shows a ghost row, an approval, a shell without .env and the audit line", async ({ page, paddock }) => {
  await paddock.start("demo");
  await page.goto(paddock.url);
  await expect(page.getByText("Scripted model")).toBeVisible();
  await expect(page.getByRole("textbox", { name: "Message", exact: true })).toBeFocused();
  await page.keyboard.type("anything at all\n");
  await expect(row(page, /field-data\.md/)).toBeVisible();
  await expect(row(page, /kase-kden\.md.*pending/)).toBeVisible();
  await expect(page.getByRole("button", { name: /^(Approve|Reject)/ })).toHaveText(["Reject", "Approve"]);
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText("The report is filed");

  await paddock.needSandbox();
  await press(page, /^Next: Try to read \.env/);
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText("cat: .env: No such file or directory");
  await press(conversation(page).getByRole("group").filter({ hasText: "Denied" }), "Show in audit");
  await expect(page.locator(".record.marked")).toContainText("rule 1 (deny read, write /**/.env)");

  await press(page, "Next: Fix the failing test");
  await expect(row(page, /^price\.sh, pending/)).toBeVisible();
  await expect(approval(page).locator("[style*=syntax-comment]")).toContainText("prints the price");
  await press(page, /^Approve/);
  await expect(approval(page)).toContainText("sh tests/run.sh");
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText("3 tests passed");
  await expect(page.getByText("2 of 2")).toBeVisible();

  await press(page, "Next: Read the deploy log");
  await conversation(page).getByRole("link", { name: "/workspace/deploy.log" }).click();
  await expect(viewer(page)).toContainText("signed in with [masked secret: DEPLOY_TOKEN]");
  await press(page, "Next: Commit the release notes");
  await expect(approval(page).getByRole("group", { name: "Git" })).toContainText("Add the notes for 1.1");
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText("can undo a commit too");
});

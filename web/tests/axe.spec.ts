// Every view passes axe in both themes. Views that need a sandbox, a proxy or approvers are scanned by their own tests.

import type { Page } from "@playwright/test";
import {
  approval,
  call,
  composer,
  conversation,
  expect,
  keyFor,
  needsApproval,
  openTab,
  press,
  row,
  say,
  scan,
  signIn,
  test,
  viewer,
  write,
  type Paddock,
} from "./harness";

const program = (word: string) => `package main\n\n// It greets.\nfunc main() {\n\tprintln("${word}", 1)\n}\n`;
const reply =
  "## Result\n\nSee [the notes](/notes.md).\n\n| File | State |\n|---|---|\n| `main.go` | done |\n\n```go\nreturn nil\n```";

async function serve(paddock: Paddock): Promise<void> {
  paddock.write({
    "project/main.go": program("hello"),
    "project/old.txt": "Old.\n",
    "project/AGENTS.md": "# Team rules\n\nBe brief.\n",
    "project/commands/ship.md": "---\ndescription: Ships it\n---\nRelease it.",
  });
  const todos = ["completed", "in_progress", "pending"].map((status) => ({ content: `A task, ${status}`, status }));
  await paddock.serve(
    {
      server: { keys: [keyFor("ann")] },
      mounts: { "/": { disk: "project" } },
      memory: ["/AGENTS.md"],
      commands: ["/commands"],
      ask_user: true,
      permissions: [{ operations: ["write"], paths: ["/.env"], mode: "deny" }, needsApproval("/main.go", "/old.txt")],
    },
    {
      steps: [
        { calls: [call("write_todos", { todos }), write("/notes.md", "# Notes\n\n- One\n"), write("/.env", "A=1")] },
        { calls: [write("/main.go", program("goodbye")), call("delete", { file_path: "/old.txt" })] },
        { calls: [call("ask_user", { question: "Which colour?", options: ["Red", "Blue"] })] },
        { text: reply },
      ],
    },
  );
}

const views = { Changes: "All changes", Memory: "Team rules", Rules: "Mounts", Audit: "intact" };

/** Scans a view once it shows the text. */
async function scanWith(page: Page, text: string | RegExp): Promise<void> {
  await expect(page.getByText(text).filter({ visible: true }).first()).toBeVisible();
  await test.step(`scan the view with ${String(text)}`, () => scan(page));
}

test("every view is accessible", async ({ page, paddock }) => {
  test.slow();
  await serve(paddock);
  await page.goto(paddock.url);
  await signIn(page, "nobody");
  await scanWith(page, "did not accept that key");
  await signIn(page, "ann");
  await composer(page).fill("/sh");
  await scanWith(page, "Ships it");

  await say(page, "Go");
  await press(page, /^Inbox/);
  await expect(page.getByRole("link", { name: /Needs review/ })).toBeVisible();
  await approval(page).locator(".diff-line.added").hover();
  await press(approval(page), "Comment on line 5");
  await page.getByLabel("Your comment on line 5").fill("Too curt");
  await scanWith(page, "A rejection sends your 1 comment");
  await press(approval(page), "Show side by side");
  await press(approval(page).getByRole("article").last(), "Approve");
  await expect(approval(page).locator(".diff-sides").first()).toBeVisible();
  await scanWith(page, "Not sent yet");
  await press(approval(page), "Edit first");
  await row(page, /^notes\.md/).click();
  await expect(approval(page).getByRole("textbox", { name: "content" })).toBeVisible();
  await scanWith(page, "checked against the rules again");
  await press(page, "Approve the rest");
  await row(page, /^main\.go, modified/).click();
  await scanWith(page, "The agent has a question");
  await press(approval(page), "Blue");
  await expect(conversation(page)).toContainText("See the notes");

  await press(page, "Edit file");
  await viewer(page).locator(".editable").getByRole("textbox").pressSequentially("// Mine");
  await scanWith(page, /^Unsaved$/);
  paddock.write({ "project/main.go": program("theirs") });
  await page.keyboard.press("Control+s");
  await expect(viewer(page).locator(".cm-deletedChunk", { hasText: "theirs" })).toBeVisible();
  await scanWith(page, "changed while you were editing it");

  for (const [tab, sign] of Object.entries(views)) {
    const panel = await openTab(page, tab);
    if (tab === "Changes") await press(panel, "Undo last turn");
    if (tab === "Rules") await panel.getByLabel("Path to explain").fill("/.env");
    if (tab === "Rules") await expect(panel.locator(".verdict")).toHaveCount(2);
    if (tab === "Audit") await panel.getByRole("group", { name: "Audit records" }).locator("summary").first().click();
    await scanWith(page, sign);
  }
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 375, height: 667 }, hasTouch: true, isMobile: true });

  test("every pane is accessible", async ({ page, paddock }) => {
    await serve(paddock);
    await page.goto(paddock.url);
    await signIn(page, "ann");
    await say(page, "Go");
    await scanWith(page, "1 line added");
    await press(page, "Threads");
    await scanWith(page, "Needs review");
    await press(page, "Workspace");
    await row(page, /^notes\.md/).click();
    await scanWith(page, /^One$/);
    await openTab(page, "Changes");
    await scanWith(page, views.Changes);
  });
});

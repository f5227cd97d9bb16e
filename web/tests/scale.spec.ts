// These tests check that large inputs still work and that the DOM stays small. Times are printed, not asserted.

import type { Page } from "@playwright/test";
import { approval, call, conversation, expect, needsApproval, openTab, press, row, say, test, viewer } from "./harness";

async function timed(what: string, page: Page, work: () => Promise<unknown>): Promise<void> {
  const began = performance.now();
  await work();
  const took = Math.round(performance.now() - began);
  const elements = await page.locator("*").count();
  console.log(`    ${what}: ${took} ms, ${elements} elements`);
  expect(elements).toBeLessThan(3000);
}

test("the first load is under 350 kB", async ({ page, paddock }) => {
  await paddock.start("demo");
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(approval(page)).toContainText("# Dispatch report");
  const sizes = await page.evaluate(async () => {
    await document.fonts.ready;
    const entries = performance.getEntries().filter((entry) => entry instanceof PerformanceResourceTiming);
    return entries.filter((entry) => entry.initiatorType !== "fetch").map((entry) => entry.transferSize);
  });
  const total = sizes.reduce((sum, size) => sum + size);
  console.log(`    ${total} bytes in ${sizes.length} files`);
  expect(total).toBeGreaterThan(100_000); // a smaller total means that the files were not counted
  expect(total).toBeLessThan(350_000);
});

test("a folder of 100,000 files", async ({ page, paddock }) => {
  const name = (i: number) => `project/big/f${String(i).padStart(6, "0")}.txt`;
  for (let i = 0; i < 100_000; i++) paddock.write({ [name(i)]: i === 99_999 ? "the last" : "" });
  await paddock.serve({ mounts: { "/": { disk: "project" } } }, { steps: [{ text: "Hello." }] });
  await page.goto(paddock.url);
  await expect(row(page, /^big/)).toBeVisible();
  await timed("open the folder", page, async () => {
    await row(page, /^big/).click();
    await row(page, /^f000000/).waitFor();
  });
  await timed("scroll on to the next page", page, async () => {
    await page.getByRole("tree").press("End");
    await row(page, /^f001000/).waitFor();
  });
  await timed("go to the last file", page, async () => {
    await page.getByLabel("Go to path").fill("/big/f099999.txt");
    await page.keyboard.press("Enter");
    await viewer(page).getByText("the last").waitFor();
  });
});

test("a thread of 2,000 messages", async ({ page, request, paddock }) => {
  await paddock.serve({}, { steps: [{ text: "Still here." }] });
  const messages = Array.from({ length: 2000 }, (_, i) => ({
    type: i % 2 ? "ai" : "human",
    content: `Number ${i}.${"\n\nSome **words** and `code`.".repeat(i % 5)}`,
  }));
  await request.post(`${paddock.url}/threads`, { data: { thread_id: "long" }, failOnStatusCode: true });
  await request.post(`${paddock.url}/threads/long/state`, { data: { values: { messages } }, failOnStatusCode: true });
  await timed("open the thread", page, async () => {
    await page.goto(`${paddock.url}/?thread=long`);
    await expect(conversation(page).getByText("Number 1999.")).toBeInViewport();
  });
  await timed("scroll to its start", page, async () => {
    await conversation(page).evaluate((element) => element.scrollTo(0, 0));
    await expect(conversation(page).getByText("Number 0.")).toBeInViewport();
  });
  await timed("send and be answered", page, async () => {
    await say(page, "Are you there?");
    await expect(conversation(page).getByText("Still here.")).toBeInViewport();
  });
});

test("a held command that wrote 5,000 files", async ({ page, paddock }) => {
  const command = "mkdir out; for i in $(seq 1000 5999); do echo line $i > out/$i.txt; done";
  await paddock.serve(
    {
      mounts: { "/ws": { disk: "project" } },
      permissions: [needsApproval("/ws/**")],
      sandbox: { enabled: true, workdir: "/ws" },
    },
    { steps: [{ calls: [call("execute", { command })] }, { text: "Done." }] },
  );
  await paddock.needSandbox();
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(approval(page)).toContainText("its writes are held", { timeout: 120_000 });
  await timed("open the thread", page, async () => {
    await page.reload();
    await approval(page).getByText("5,000 added").waitFor();
    await row(page, /^1000\.txt, pending/).waitFor();
  });
  await timed("show the last diff", page, async () => {
    await approval(page).getByRole("listbox").press("End");
    await approval(page).getByText("line 5999").waitFor();
  });
  await timed("open the last ghost row", page, async () => {
    await page.getByRole("tree").press("End");
    await row(page, /^5999\.txt, pending/).click();
    await viewer(page).getByText("line 5999").waitFor();
  });
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText("Done.", { timeout: 120_000 });
  await timed("list the thread's changes", page, async () => {
    await (await openTab(page, "Changes")).getByText("5,000 added").waitFor();
  });
  expect(paddock.read("project/out/5999.txt")).toBe("line 5999\n");
});

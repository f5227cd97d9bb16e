import { approval, call, conversation, expect, needsApproval, press, say, scan, test, write } from "./harness";
import { listen } from "./proxy";

const sandboxed = { mounts: { "/ws": { disk: "project" } }, sandbox: { workdir: "/ws" } };
const endless = { text: "word ".repeat(5000), word_delay: "100ms" };

test("hooks show with their call or turn, and their writes are reviewed", async ({ page, paddock }) => {
  const hooks = [
    { on: "before_tool", tools: ["delete"], command: "echo Keep it >&2; exit 2" },
    { on: "after_tool", tools: ["write_file"], command: "echo stamped > stamp" },
    { on: "turn_end", command: "test -e stamp" },
  ];
  const calls = [write("/ws/a.txt", "A"), call("delete", { file_path: "/ws/a.txt" })];
  await paddock.serve(
    { ...sandboxed, hooks, permissions: [needsApproval("/ws/stamp")] },
    { steps: [...calls.map((call) => ({ calls: [call] })), { text: "Done." }] },
  );
  await paddock.needSandbox();
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(approval(page)).toContainText(/after_tool hook.*\$ echo stamped > stamp.*\+stamped/s);
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText(/Keep it.*Done\.\s*turn_end hook\s*test -e stamp/s);
  await page.reload();
  await conversation(page).getByText("Hook wrote").click();
  await expect(conversation(page).getByRole("list", { name: "Hooks" })).toHaveText([
    /after_tool.*1 path changed.*Exit code 0/,
    /before_tool.*Exit code 2/,
    /turn_end.*Exit code 0/,
  ]);
  await scan(page);
});

test("each check against the rubric shows its verdict and gaps", async ({ page, paddock }) => {
  const grade = (result: string, passed: boolean) => {
    const criteria = [{ name: "Cites a source", passed, gap: "none is named" }];
    return [{ calls: [call("final_answer", { result, explanation: "I read it.", criteria })] }];
  };
  const scripts = [{ when: "From the manual", steps: grade("satisfied", true) }];
  paddock.write({ "grader.json": JSON.stringify({ scripts, steps: grade("needs_revision", false) }) });
  await paddock.serve(
    { rubric: { criteria: "Cites a source", model: "script:grader.json" } },
    { steps: [{ text: "It is so." }, { text: "From the manual." }] },
  );
  await page.goto(paddock.url);
  await say(page, "Go");
  const grades = conversation(page).locator("summary").filter({ hasText: "Rubric" });
  await expect(grades).toHaveText([/Not met$/, /I read it\.Met$/]);
  await page.reload();
  await grades.first().click();
  await expect(conversation(page).getByRole("listitem")).toHaveText("Cites a source: none is named");
  await scan(page);
});

test("background subagents show their steps, and how each ended while the run goes on", async ({ page, paddock }) => {
  const start = (description: string) => call("start_async_task", { subagent_type: "scout", description });
  await paddock.serve(
    { subagents: [{ name: "scout", description: "Looks.", system_prompt: "Look.", background: true }] },
    {
      scripts: [
        { when: "quick", steps: [{ text: "Found it." }] },
        { when: "slow", steps: [endless] },
      ],
      steps: [{ calls: [start("A quick look"), start("A slow look")] }, { text: "Waiting." }, { text: "One is back." }],
    },
  );
  await page.goto(paddock.url);
  await say(page, "Go");
  const tasks = conversation(page).locator("summary").filter({ hasText: "scout" });
  await expect(tasks).toHaveText([/quick look\s*Background\s*Done$/, /slow look\s*Background$/]);
  await tasks.last().click();
  await expect(conversation(page).locator(".task")).toContainText("word word");
  await press(page, "Stop");
  await expect(tasks.last()).toContainText("Cancelled");
});

test("a page on a new host is fetched only once that host is approved", async ({ page, paddock }) => {
  let requests = 0;
  const site = await listen((_, res) => {
    requests++;
    res.setHeader("Content-Type", "text/html").end("<h1>The manual</h1>");
  });
  await paddock.serve(
    { ...sandboxed, sandbox: { workdir: "/ws", ask_hosts: true } },
    { steps: [{ calls: [call("web_fetch", { url: `${site.url}/manual` })] }, { text: "Read." }] },
  );
  await page.goto(paddock.url);
  await say(page, "Go");
  await expect(approval(page)).toContainText(`would reach ${new URL(site.url).host} on Paddock's own machine`);
  await expect(approval(page)).toContainText(`GET ${site.url}/manual`);
  expect(requests).toBe(0);
  await press(page, /^Approve/);
  await expect(conversation(page)).toContainText("Read.");
  await conversation(page).getByText("Approved").click();
  await expect(conversation(page).locator(".result")).toContainText("# The manual");
});

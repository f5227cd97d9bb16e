// A person's edits: in the page's editor, and on the disk behind its back.

import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { expect, viewer } from "../harness";
import { click, press } from "./click";
import { readScreen } from "./screen";
import type { Step, Walk } from "./walk";
import { paths, type Version } from "./world";

const editor = (page: Page) => viewer(page).locator(".editable").getByRole("textbox", { name: "File content" });

/** A longer text is replaced rather than extended, since the editor renders only the lines near its viewport. */
const maxLines = 8;

const linesOf = (text: Version): string[] => text?.split("\n").filter(Boolean) ?? [];

/** Opens a file by its row or, if its folder is closed, by its path. */
async function open({ page, details }: Walk, path: string): Promise<void> {
  details.push(path);
  const screen = await page.evaluate(readScreen);
  if (screen.rows.some((row) => row.path === path))
    await click(page.getByRole("treeitem", { name: path.split("/").at(-1) }));
  else {
    await page.getByLabel("Go to path").fill(path);
    await page.keyboard.press("Enter");
  }
  await expect(viewer(page).locator(".path")).toHaveText(path);
}

/** Returns a step that opens one of the files and works on it. */
function onFile(weight: number, among: (walk: Walk) => string[], work: (walk: Walk, path: string) => Promise<void>) {
  return {
    weight: (walk: Walk) => (among(walk).length > 0 ? weight : 0),
    async take(walk: Walk) {
      const path = walk.random.pick(among(walk));
      await open(walk, path);
      await work(walk, path);
    },
  };
}

const unsaved = ({ thread }: Walk) => [...thread.edits.keys()];
const conflicting = (walk: Walk) => unsaved(walk).filter((path) => walk.world.conflicts(walk.thread, path));
const savable = (walk: Walk) => unsaved(walk).filter((path) => !walk.world.conflicts(walk.thread, path));

async function save(walk: Walk, path: string, button: RegExp): Promise<void> {
  const { page, world, thread } = walk;
  await press(viewer(page), button);
  world.write(path, thread.edits.get(path)?.text ?? null);
  thread.edits.delete(path);
  await walk.noteCreation();
}

/** Waits until a conflict shows the version on disk. The page may first show one that it had cached. */
async function awaitTheirs({ page, world }: Walk, path: string): Promise<void> {
  await expect
    .poll(async () => (await page.evaluate(readScreen)).theirs, { intervals: [20] })
    .toEqual(linesOf(world.read(path)));
}

function changeOutside({ world, random, paddock, details }: Walk, path: string): void {
  const text = world.disk.has(path) && random.oneIn(4) ? null : `${world.word("outside")}\n`;
  details.push(`${path} becomes ${JSON.stringify(text)}`);
  if (text === null) rmSync(join(paddock.dir, "project", path));
  else paddock.write({ [`project${path}`]: text });
  world.write(path, text);
}

export const editorSteps: Record<string, Step> = {
  "open a file": onFile(
    3,
    () => paths,
    () => Promise.resolve(),
  ),

  "type in a file": onFile(
    9,
    ({ world, thread }) => paths.filter((path) => world.disk.has(path) || thread.edits.has(path)),
    async ({ page, world, thread }, path) => {
      const edit = thread.edits.get(path) ?? { base: world.read(path), text: world.read(path) ?? "" };
      if (!thread.edits.has(path)) await press(viewer(page), "Edit file");
      // The page may first show a version that it had cached.
      await expect.poll(async () => (await page.evaluate(readScreen)).edit, { intervals: [20] }).toBe(edit.text);
      const word = world.word("typed");
      const replaces = linesOf(edit.text).length > maxLines;
      await editor(page).press(replaces ? "Control+a" : "Control+End");
      await page.keyboard.insertText(word);
      await page.keyboard.press("Enter");
      thread.edits.set(path, { ...edit, text: `${replaces ? "" : edit.text}${word}\n` });
    },
  ),

  save: onFile(10, savable, (walk, path) => save(walk, path, /^Save$/)),

  "save over a change that the page has not seen": onFile(3, savable, async (walk, path) => {
    await expect(viewer(walk.page).getByRole("button", { name: /^Save$/ })).toBeEnabled();
    changeOutside(walk, path);
    await walk.page.keyboard.press("Control+s");
  }),

  "overwrite a conflict": onFile(6, conflicting, async (walk, path) => {
    const exists = walk.world.disk.has(path);
    if (exists) await awaitTheirs(walk, path);
    await save(walk, path, exists ? /^Overwrite theirs/ : /^Create it again/);
  }),

  "merge a conflict": onFile(
    8,
    (walk) => conflicting(walk).filter((path) => walk.world.disk.has(path)),
    async (walk, path) => {
      const { page, world, thread } = walk;
      const { base = null, text: yours = "" } = thread.edits.get(path) ?? {};
      const theirs = world.read(path);
      await awaitTheirs(walk, path);
      await press(viewer(page), "Merge both");
      // How the lines are arranged is the page's choice, so the world takes its text once nothing is missing from it.
      const added = [yours, theirs].flatMap(linesOf).filter((line) => !linesOf(base).includes(line));
      await expect(viewer(page).getByText(/are merged|versions overlap/)).toBeVisible();
      const { edit: text = "" } = await page.evaluate(readScreen);
      expect(linesOf(text), "No typed text is gone: the merge").toEqual(expect.arrayContaining(added));
      thread.edits.set(path, { base: theirs, text });
    },
  ),

  "change a file outside, and refresh": {
    weight: () => 3,
    async take(walk) {
      changeOutside(walk, walk.random.pick(paths));
      await press(walk.page, "Refresh files");
    },
  },
};

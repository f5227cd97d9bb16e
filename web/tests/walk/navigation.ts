// Moving between threads, views, tabs and users, and restarting what lies under them.

import type { Dialog, Page } from "@playwright/test";
import { expect, signIn } from "../harness";
import { click, openTab, press } from "./click";
import type { Step, Walk } from "./walk";

const maxThreads = 3;
/** A thread is deleted after this many steps in it. */
const maxSteps = 50;

export async function enter({ page, user }: Walk): Promise<void> {
  await page.getByLabel("Stay signed in").check();
  await signIn(page, user.name);
}

/** A headless browser shows all its tabs at once, so this tells the page what another browser would. */
function setHidden(page: Page, hidden: boolean): Promise<void> {
  return page.evaluate((hidden) => {
    Object.defineProperties(document, {
      hidden: { value: hidden, configurable: true },
      visibilityState: { value: hidden ? "hidden" : "visible", configurable: true },
    });
    document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
  }, hidden);
}

async function closeOther(walk: Walk): Promise<void> {
  await walk.other?.page.close();
  walk.other = undefined;
}

const elsewhere = ({ user, thread }: Walk) =>
  [...user.threads, ...(user.threads.length < maxThreads ? [user.blank] : [])].filter((other) => other !== thread);

const views = { Changes: /No changes|All changes/, Memory: /memory/i, Rules: /Mounts/, Audit: /record/i };

export const navigationSteps: Record<string, Step> = {
  "open another thread": {
    weight(walk) {
      if (!walk.thread.id && walk.user.threads.length >= maxThreads) return 60;
      return elsewhere(walk).length > 0 ? 4 : 0;
    },
    async take(walk) {
      const { name, id } = (walk.tab.thread = walk.random.pick(elsewhere(walk)));
      walk.details.push(name);
      await click(walk.page.locator(id ? `a.thread[href*="${id}"]` : 'a[aria-label="New thread"]'));
    },
  },

  "delete the thread": {
    weight: ({ thread, user }) =>
      thread.id && thread.state !== "running" && (thread.steps > maxSteps || user.threads.length > maxThreads) ? 60 : 0,
    async take(walk) {
      const { page, user, thread } = walk;
      if (walk.other?.thread === thread) await closeOther(walk);
      await press(page, "Delete thread");
      await press(page, /^Delete$/);
      user.threads = user.threads.filter((other) => other !== thread);
      walk.tab.thread = user.blank;
    },
  },

  "look at another view, and go back": {
    weight: () => 3,
    async take({ page, random, details }) {
      const [name, sign] = random.pick(Object.entries(views));
      details.push(name);
      await expect(await openTab(page, name)).toContainText(sign);
      await page.goBack();
    },
  },

  reload: {
    weight: () => 3,
    async take({ page }) {
      await page.reload();
    },
  },

  "go to the other tab": {
    weight: () => 4,
    async take(walk) {
      const { tab, other } = walk;
      await setHidden(tab.page, true);
      walk.tab = other ?? { id: ++walk.tabsOpened, page: await tab.page.context().newPage(), thread: tab.thread };
      walk.other = tab;
      await walk.page.bringToFront();
      await (other ? setHidden(walk.page, false) : walk.page.goto(tab.page.url()));
    },
  },

  "sign in as the other user": {
    weight: () => 1,
    async take(walk) {
      const { page, other, user, world } = walk;
      const accept = (dialog: Dialog) => void dialog.accept(); // it asks only if something is unsaved
      page.on("dialog", accept);
      await press(page, "Sign out");
      page.off("dialog", accept);
      if (other) await expect(other.page.getByLabel("API key")).toBeVisible();
      await closeOther(walk);
      for (const thread of [user.blank, ...user.threads]) thread.forgetTyped();
      walk.user = walk.random.pick(world.users.filter((next) => next !== user));
      walk.tab.thread = walk.user.blank;
      await enter(walk);
    },
  },

  "restart the server": {
    weight: () => 1,
    async take({ page, other, paddock, provider, world }) {
      const pages = other ? [page, other.page] : [page];
      const running = world.users.flatMap(({ threads }) => threads).filter(({ state }) => state === "running");
      for (const { firstPrompt } of running) await provider.asked(firstPrompt);
      await paddock.stop();
      provider.forget();
      // A tab that reported the outage only after its end would count as an error, so each is made to notice now.
      for (const page of pages) {
        await press(page, "Refresh files");
        await expect(page.getByText("Reconnecting")).toBeVisible();
      }
      await paddock.start();
      for (const page of pages) await expect(page.getByText("Reconnecting")).toBeHidden();
    },
  },
};

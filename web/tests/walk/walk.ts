import type { Page } from "@playwright/test";
import type { Paddock } from "../harness";
import type { Provider } from "./provider";
import { Random } from "./random";
import { Thread, World, type User } from "./world";

export interface Tab {
  id: number;
  page: Page;
  thread: Thread;
}

/**
 * A step acts on the page and updates the world to match. Its choices may depend on the world but never on timing,
 * so that a seed always gives the same walk.
 */
export interface Step {
  /** How likely the step is now, as a whole number. */
  weight: (walk: Walk) => number;
  take: (walk: Walk) => Promise<void>;
}

/** Where the walk is, and what it acts on. */
export class Walk {
  readonly world = new World();
  readonly random: Random;
  user: User;
  tab: Tab;
  /** The tab in the background, if there is one. */
  other?: Tab;
  tabsOpened = 1;
  /** What the current step has chosen, for the report of a failure. */
  details: string[] = [];

  constructor(
    seed: number,
    page: Page,
    readonly paddock: Paddock,
    readonly provider: Provider,
  ) {
    this.random = new Random(seed);
    this.user = this.random.pick(this.world.users);
    this.tab = { id: 1, page, thread: this.user.blank };
  }

  get page(): Page {
    return this.tab.page;
  }

  get thread(): Thread {
    return this.tab.thread;
  }

  /** Follows a step that creates the thread if it is still blank. What was typed in it goes along. */
  async noteCreation(): Promise<void> {
    const { thread, user, page, other } = this;
    if (thread.id) return;
    await page.waitForURL(/thread=/, { waitUntil: "commit" });
    thread.id = new URL(page.url()).searchParams.get("thread") ?? "";
    user.threads.push(thread);
    user.blank = new Thread(this.world.word("thread"));
    if (other?.thread === thread) other.thread = user.blank;
  }

  /** The tab that queued a message sends it once the thread is idle, unless that tab has been closed. */
  async sendQueued(): Promise<void> {
    const { thread, tab, other } = this;
    if (thread.state !== "idle" || !thread.queued || ![tab.id, other?.id].includes(thread.queued.tab)) return;
    thread.begin(thread.queued.text);
    thread.queued = undefined;
    await this.provider.asked(thread.firstPrompt);
  }
}

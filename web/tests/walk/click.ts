// The walk clicks elements, not points. It acts so soon after a change that a diff or a list may still be loading,
// and a button that moves between the press and the release would lose the click.

import type { Locator, Page } from "@playwright/test";

export const click = (target: Locator) => target.dispatchEvent("click");

/** Waits until a button is shown and enabled, and clicks it. */
export const press = (within: Page | Locator, name: RegExp | string) =>
  click(within.getByRole("button", { name, disabled: false }));

export async function openTab(page: Page, name: string): Promise<Locator> {
  await click(page.getByRole("tab", { name }));
  return page.getByRole("tabpanel", { name });
}

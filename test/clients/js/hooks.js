// Mounts a useStream hook in a DOM, as a page would.
import "global-jsdom/register";
import { afterEach } from "node:test";
import { createElement, useEffect } from "react";
import { createRoot } from "react-dom/client";
import { eventually } from "./desk.js";

/**
 * @typedef {object} Page
 * @property {any} stream what the hook returned last
 * @property {(check: (stream: any) => void) => Promise<any>} shows waits until the check passes
 * @property {(check: (stream: any) => void) => Promise<any>} settles also waits until nothing is loading
 * @property {() => void} close
 */

/** @type {Set<import("react-dom/client").Root>} */
const roots = new Set();

afterEach(() => {
  for (const root of roots) root.unmount();
  roots.clear();
  globalThis.sessionStorage.clear();
});

/**
 * @param {() => any} useHook
 * @returns {Promise<Page>}
 */
export async function mount(useHook) {
  const root = createRoot(globalThis.document.createElement("main"));
  roots.add(root);
  /** @type {Page} */
  const page = {
    stream: undefined,
    shows: (check) => eventually(() => (check(page.stream), page.stream)),
    settles: (check) =>
      page.shows((stream) => {
        check(stream);
        if (stream.isLoading || stream.isThreadLoading) throw new Error("the hook is still loading");
      }),
    close: () => root.unmount(),
  };
  await new Promise((rendered) => {
    root.render(
      createElement(() => {
        page.stream = useHook();
        // The classic hook picks its stream modes from what a component reads.
        void [page.stream.messages, page.stream.values];
        useEffect(rendered, []);
        return null;
      }),
    );
  });
  return page;
}

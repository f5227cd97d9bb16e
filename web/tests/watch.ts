import type { BrowserContext } from "@playwright/test";

interface Server {
  url: string;
  running: boolean;
}

const reconnected = "the page reconnected";

/**
 * Collects what no test should cause: an uncaught or logged error, a request to another origin,
 * a second open event stream, or a reconnection while the server is up.
 */
export async function watchForErrors(context: BrowserContext, server: Server): Promise<string[]> {
  const errors: string[] = [];
  context.on("weberror", (error) => errors.push(String(error.error().stack)));
  context.on("console", (line) => {
    const text = line.text();
    // The browser logs every refused request, and tests cause those on purpose.
    const expected = text.startsWith("Failed to load resource") || (text === reconnected && !server.running);
    if (line.type() === "error" && !expected) errors.push(text);
  });
  context.on("request", (request) => {
    const url = request.url().replace(/^blob:/, "");
    if (!url.startsWith(`${server.url}/`)) errors.push(`asked for ${url}`);
  });
  await context.addInitScript(watchStreams, reconnected);
  return errors;
}

/** Runs in the page, where it sees requests start and abort in their true order. */
function watchStreams(reconnected: string): void {
  let open: AbortSignal | null | undefined;
  const realFetch = window.fetch.bind(window);
  window.fetch = (url, init) => {
    if (typeof url === "string" && url.startsWith("/paddock/events")) {
      if (open && !open.aborted) console.error("the page opened a second event stream");
      open = init?.signal ?? new AbortController().signal;
    }
    return realFetch(url, init);
  };

  let shown = false;
  new MutationObserver(() => {
    const wasShown = shown;
    shown = document.querySelector(".reconnecting") !== null;
    if (shown && !wasShown) console.error(reconnected);
  }).observe(document, { childList: true, subtree: true });
}

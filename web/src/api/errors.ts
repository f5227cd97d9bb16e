// Turns failures into sentences for a person. The protocol's own messages are written for programmers.

export class ApiError extends Error {
  readonly time = Date.now();

  /** `status` is 0 if the server was not reached. `detail` is the server's own text, which is not for display. */
  constructor(
    readonly status: number,
    message: string,
    readonly detail = "",
  ) {
    super(message);
  }
}

/** A refusal because nobody is signed in. `by` is what would let the user in: an API key, or a proxy's sign-in. */
export class SignedOut extends ApiError {
  constructor(readonly by: "key" | "proxy") {
    super(401, "You are not signed in.");
  }
}

export const unreachable = (): ApiError => new ApiError(0, "The server cannot be reached.");

const rewordings: [RegExp, string][] = [
  [/^you have given this answer/, "You have already given this answer."],
  [
    /answered already|is not waiting for approval|waits on interrupt|no longer wait for approval/,
    "This request is no longer waiting. Someone answered or withdrew it, perhaps in another tab.",
  ],
  [/^thread .* is busy|multitask_strategy/, "The agent is working on this thread. Try again when it has finished."],
  [/^thread .* not found|^there is no thread/i, "This thread no longer exists, or is not yours."],
  [/^run .* not found|^there is no run|^run .* has ended/i, "That run has already ended."],
  [/is not running the thread/, "The run cannot take a message now, so this one waits for it to end."],
  [/context canceled|context deadline exceeded/, "The work was stopped before it had finished."],
];

const byStatus: Record<number, string> = {
  413: "That is larger than the server accepts.",
  429: "The server is too busy. Try again in a moment.",
  503: "The server is stopping, or cannot reach its database. Try again in a moment.",
  507: "The server's disk is full, so nothing was stored.",
};

/** Rewrites a message from the server as a sentence, without any advice that only a program could follow. */
export function reword(detail: string): string {
  const known = rewordings.find(([pattern]) => pattern.test(detail))?.[1];
  const text = known ?? detail.replace(/[:,] (send|fetch|answer with) [^]*[{"][^]*$/, "").trim();
  return text
    .replace(/^conflict: /, "")
    .replace(/^[a-z]+(?=[ ,])/, (word) => word.charAt(0).toUpperCase() + word.slice(1))
    .replace(/[^.?!]$/, "$&.");
}

export async function errorOf(response: Response): Promise<ApiError> {
  const { status, type, headers } = response;
  const { detail } = (await response.json().catch(() => ({}))) as { detail?: string };
  // The server's own refusals have a detail, so one without is a proxy's.
  if (type === "opaqueredirect") return new SignedOut("proxy");
  // Every 401 has a challenge, but only a server that takes more than keys names this realm.
  if (status === 401)
    return new SignedOut(!detail || headers.get("WWW-Authenticate")?.includes('realm="sign-in"') ? "proxy" : "key");
  if (!detail && status >= 502 && status <= 504) return unreachable();
  const general = status >= 500 || !detail ? "The server could not do that. Its log has the cause." : undefined;
  return new ApiError(status, byStatus[status] ?? general ?? reword(detail ?? ""), detail);
}

/** Returns what to tell the user. The browser's own errors, such as a TypeError, would mean nothing to them. */
export function wordsFor(error: Error): string {
  return error instanceof ApiError || error.name === "Error" ? error.message : "That did not work. Try again.";
}

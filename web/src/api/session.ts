// Who is signed in. Nothing that one user loaded or typed may be shown to the next.

import { queryOptions } from "@tanstack/react-query";
import { forgetKept, keepFor, threadsWith } from "../lib/kept";
import { forgetKey, get, queries, route, SignedOut, storeKey } from "./client";
import { noteAnswer } from "./connection";
import type { Session } from "./types";

let user: string | undefined;

/** The session, or else the way to sign in. It is polled, since a restart can change the agents and their rules. */
export const sessionQuery = queryOptions({
  queryKey: ["session"],
  async queryFn({ signal }) {
    const session = await get<Session>(route("session"), signal).catch((error: unknown) => {
      if (error instanceof SignedOut) return error.by;
      throw error;
    });
    noteAnswer();
    const now = typeof session === "string" ? undefined : session.user;
    if (now !== user) {
      dispatchEvent(new Event("userchange")); // the last chance to keep something for the user who leaves
      queries.removeQueries({ predicate: (query) => query.queryKey[0] !== "session" });
      keepFor((user = now));
    }
    return session;
  },
  refetchInterval: ({ state }) => (typeof state.data === "string" ? false : 5000),
});

export async function signInWith(key: string, persist: boolean): Promise<void> {
  const refused = new Error("The server did not accept that key.");
  if (/[^ -\xff]/.test(key)) throw refused; // a header cannot carry it
  forgetKey();
  storeKey(key, persist);
  try {
    await queries.cancelQueries(sessionQuery);
    if (typeof (await queries.query(sessionQuery)) === "string") throw refused;
  } catch (error) {
    forgetKey();
    throw error;
  }
}

const signOuts = new BroadcastChannel("paddock.sign-out");

function leave(): void {
  forgetKept();
  keepFor(undefined);
  forgetKey();
  location.replace("/");
}

signOuts.onmessage = ({ data }) => {
  if (data === user) leave();
};

/** Signs the user out of every tab. */
export function signOut(): void {
  const hasText = ["draft", "queued", "file-text"].some((kind) => threadsWith(kind).length > 0);
  if (hasText && !confirm("Sign out, and discard your unsent messages and unsaved edits?")) return;
  signOuts.postMessage(user);
  leave();
}

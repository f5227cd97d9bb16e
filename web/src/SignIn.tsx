import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { forgetKey, queries, storeKey } from "./api/client";
import icon from "./icon.svg";
import { Failure } from "./ui/parts";

/** Asks for a key. `check` reports whether the server takes the one that is stored. */
export function SignIn({ check }: { check: () => Promise<boolean> }): ReactNode {
  const [key, setKey] = useState("");
  const [lasting, setLasting] = useState(false);
  const signIn = useMutation({
    async mutationFn() {
      forgetKey();
      // Nothing that the last person saw is for the next.
      queries.removeQueries({ predicate: (query) => query.queryKey[0] !== "session" });
      storeKey(key.trim(), lasting);
      if (await check()) return;
      forgetKey();
      throw new Error("The server did not accept that key.");
    },
  });
  return (
    <main className="screen">
      <form
        className="sign-in"
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate();
        }}
      >
        <img src={icon} alt="" width={40} height={40} />
        <h1>Sign in to Paddock</h1>
        <p>This server needs a key. Whoever runs it can give you one.</p>
        <label className="field">
          API key
          <input type="password" autoFocus required value={key} onChange={(event) => setKey(event.target.value)} />
        </label>
        <label className="check">
          <input type="checkbox" checked={lasting} onChange={(event) => setLasting(event.target.checked)} />
          Stay signed in on this device
        </label>
        <Failure error={signIn.error} />
        <button className="primary" disabled={signIn.isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}

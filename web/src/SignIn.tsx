import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import type { SignedOut } from "./api/errors";
import { signInWith } from "./api/session";
import icon from "./icon.svg";
import { Failure } from "./ui/common";

/** The screen for a user who is not signed in. */
export function SignIn({ by }: { by: SignedOut["by"] }): ReactNode {
  const [withKey, setWithKey] = useState(false);
  if (by === "key" || withKey) return <KeyForm />;
  return (
    <main className="screen">
      <div className="sign-in">
        <img src={icon} alt="" width={40} height={40} />
        <h1>Sign in to Paddock</h1>
        <p>Your session has ended, or the server did not accept it.</p>
        {/* The proxy sends a page load through its sign-in, and then back to this address. */}
        <button className="primary" autoFocus onClick={() => location.reload()}>
          Sign in again
        </button>
        <button onClick={() => setWithKey(true)}>Use an API key</button>
      </div>
    </main>
  );
}

function KeyForm(): ReactNode {
  const [key, setKey] = useState("");
  const [persist, setPersist] = useState(false);
  const signIn = useMutation({ mutationFn: () => signInWith(key.trim(), persist) });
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
        <p>This server needs a key. Ask its operator for one.</p>
        <label className="field">
          API key
          <input type="password" autoFocus required value={key} onChange={(event) => setKey(event.target.value)} />
        </label>
        <label className="check">
          <input type="checkbox" checked={persist} onChange={(event) => setPersist(event.target.checked)} />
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

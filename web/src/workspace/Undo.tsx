import { useMutation } from "@tanstack/react-query";
import { Redo2, Undo2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { reverse } from "../api/actions";
import { useScope } from "../api/queries";
import type { Reversal } from "../api/types";
import { Failure, Notice } from "../ui/common";
import { Git } from "./Git";

type Action = "undo" | "redo";

const verbs = { undo: "Undone", redo: "Redone" };

function describe(action: Action, { id, turn, added = 0, modified = 0, deleted = 0 }: Reversal): string {
  if (!id) return `Nothing changed: turn ${turn} has no changes left to undo.`;
  const files =
    added + modified + deleted > 0 ? `${added + modified} restored, ${deleted} removed` : "no working file changed";
  return `${verbs[action]}: ${files}. The model has been told.`;
}

/** The toolbar of the thread's changes, with the result of the last undo or redo. */
export function Undo({ summary, running }: { summary: string; running: boolean }): ReactNode {
  const scope = useScope();
  const [asking, setAsking] = useState(false);
  const [turn, setTurn] = useState("");
  const close = (): void => {
    setAsking(false);
    setTurn("");
  };
  const reversal = useMutation({
    mutationFn: (action: Action) => reverse(scope, action, turn.trim()),
    onSettled: close,
  });
  const disabled = running || reversal.isPending;

  return (
    <>
      <div className="toolbar">
        <span className="clip">{asking ? "Undo the writes of turn" : summary}</span>
        {asking ? (
          <>
            <input
              className="turn"
              aria-label="Turn to undo"
              title="The number of a prompt, counting from 1"
              inputMode="numeric"
              placeholder="last"
              value={turn}
              onChange={(event) => setTurn(event.target.value)}
            />
            <button onClick={close}>Cancel</button>
          </>
        ) : (
          <button disabled={disabled} onClick={({ detail: clicks }) => clicks < 2 && reversal.mutate("redo")}>
            <Redo2 /> Redo
          </button>
        )}
        <button
          className={asking ? "danger" : ""}
          disabled={disabled}
          onClick={({ detail: clicks }) => {
            if (!asking) setAsking(true);
            else if (clicks < 2) reversal.mutate("undo"); // a double click does not count as confirmation
          }}
        >
          <Undo2 /> {asking ? "Undo" : "Undo last turn"}
        </button>
      </div>
      <Failure error={reversal.error} />
      {reversal.isSuccess && (
        <>
          <Notice tone={reversal.data.warnings ? "quiet" : "good"}>
            {describe(reversal.variables, reversal.data)}
          </Notice>
          {reversal.data.warnings?.map((warning) => (
            <Notice key={warning} tone="ask">
              {warning}
            </Notice>
          ))}
          {reversal.data.git && (
            <section className="undone" aria-label={`${verbs[reversal.variables]} in git`}>
              <Git changes={reversal.data.git} />
            </section>
          )}
        </>
      )}
    </>
  );
}

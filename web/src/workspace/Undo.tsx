import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { reverse } from "../api/actions";
import { useOwned, useScope } from "../api/queries";
import type { Reversal, TimelineStep } from "../api/types";
import { plural } from "../lib/format";
import { Failure, Notice } from "../ui/common";
import { Line } from "../ui/Text";
import { Git } from "./Git";

type Action = "undo" | "redo";

export const countOf = ({ added, modified, deleted }: TimelineStep | Reversal): number => added + modified + deleted;

export function useUndo(running: boolean) {
  const scope = useScope();
  const owned = useOwned();
  const [asking, setAsking] = useState<TimelineStep>();
  const reversal = useMutation({
    mutationFn: ({ action, set }: { action: Action; set: string }) => reverse(scope, action, set),
    onSettled: () => setAsking(undefined),
  });
  function ask(step: TimelineStep | undefined): void {
    reversal.reset();
    setAsking(step);
  }
  return { asking, ask, reversal, disabled: !owned || running || reversal.isPending };
}

export type UndoState = ReturnType<typeof useUndo>;

const verbs = { undo: "Undone", redo: "Redone" };

function describe(action: Action, result: Reversal): string {
  const { turn, added, modified, deleted, git } = result;
  if (countOf(result) === 0 && !git) return `Turn ${turn} had no changes left to ${action}.`;
  const files = countOf(result) > 0 ? `${added + modified} restored, ${deleted} removed` : "no working file changed";
  return `${verbs[action]}: ${files}. The model has been told.`;
}

/** The confirmation of an undo, or the result of the last undo or redo. */
export function Undo({ undo }: { undo: UndoState }): ReactNode {
  const { asking, reversal } = undo;
  if (asking) return <Confirmation step={asking} undo={undo} />;
  if (!reversal.isSuccess) return <Failure error={reversal.error} />;
  const { data, variables } = reversal;
  return (
    <>
      <Notice tone={data.warnings ? "quiet" : "good"}>{describe(variables.action, data)}</Notice>
      {data.warnings?.map((warning) => (
        <Notice key={warning} tone="ask">
          {warning}
        </Notice>
      ))}
      {data.git && (
        <section className="undone" aria-label={`${verbs[variables.action]} in git`}>
          <Git changes={data.git} />
        </section>
      )}
    </>
  );
}

function Confirmation({ step, undo }: { step: TimelineStep; undo: UndoState }): ReactNode {
  const { turn, set, paths, git = [] } = step;
  const unlisted = countOf(step) - paths.length;
  return (
    <section className="confirmation" aria-label="Confirm the undo">
      <p>
        <strong>Undo {turn ? `turn ${turn}` : "the rewound turn"}?</strong> These go back to how they were before it:
      </p>
      <ul>
        {[...paths, ...git.map(({ repository }) => `the git repository ${repository}`)].map((path) => (
          <li key={path}>
            <code>
              <Line>{path}</Line>
            </code>
          </li>
        ))}
        {unlisted > 0 && <li>and {plural(unlisted, "more file")}</li>}
      </ul>
      <div>
        <button autoFocus onClick={() => undo.ask(undefined)}>
          Cancel
        </button>
        <button
          className="danger"
          disabled={undo.disabled}
          // A double click on the button that asked does not count as confirmation.
          onClick={({ detail: clicks }) => clicks < 2 && undo.reversal.mutate({ action: "undo", set })}
        >
          Undo
        </button>
      </div>
    </section>
  );
}

import { useMutation } from "@tanstack/react-query";
import { Bot, Hand, Maximize2, Minimize2 } from "lucide-react";
import { useEffect, useRef, useState, type ReactNode } from "react";
import { answer, type Decision } from "../api/actions";
import { ApiError } from "../api/errors";
import { useScope } from "../api/queries";
import type { Action, Interrupt } from "../api/types";
import { plural } from "../lib/format";
import { getKept, useKept } from "../lib/kept";
import { Badge, Failure, IconButton } from "../ui/common";
import { Line } from "../ui/Text";
import { Quorums } from "./Quorums";
import { Request } from "./Request";
import { decisionOf, isEdited, type Choice, type Notes, type ReviewState } from "./review";

/** The approval panel. A single request is answered with one click. Several are decided first, then sent together. */
export function Approval({ interrupt }: { interrupt: Interrupt }): ReactNode {
  const { id, subagent, actions, quorums } = interrupt;
  const scope = useScope();
  const [review, setReview] = useKept<ReviewState>("review", id);
  const [expanded, setExpanded] = useState(false);
  const notesOf = (action: Action): Notes => review?.byCall[action.call_id] ?? {};
  const submit = useMutation({
    async mutationFn(decisions: Decision[]) {
      const byCall = latest();
      setReview({ byCall, sent: true });
      await answer(scope, id, decisions).catch((error: unknown) => {
        setReview({ byCall, refused: error instanceof ApiError && error.status !== 0 });
        throw error;
      });
    },
  });
  const single = actions.length === 1;
  const allowed = new Set(actions.flatMap((action) => action.allowed));
  const forOthers = allowed.size === 0 || (quorums.length > 0 && !allowed.has("approve"));
  const asks = actions[0]?.question ? "The agent has a question" : "Waiting for your review";
  const title = single ? asks : `${plural(actions.length, "request")} to review`;
  const made = actions.filter((action) => decisionOf(action, notesOf(action))).length;
  const edited = actions.filter((action) => isEdited(action, notesOf(action))).length;

  /** Reads the store, which within one event can be ahead of what has been rendered. */
  const latest = (): ReviewState["byCall"] => getKept<ReviewState>(scope.thread, "review", id)?.byCall ?? {};

  function note({ call_id: call }: Action, change: Partial<Notes>): void {
    setReview({ byCall: { ...latest(), [call]: { ...latest()[call], ...change } } });
  }

  function choose(action: Action, choice: Choice): void {
    const decision = decisionOf(action, latest()[action.call_id] ?? {}, choice);
    if (decision && single) submit.mutate([decision]);
    else if (decision) note(action, { choice });
  }

  /** Returns the props of a button that sends all decisions, with `rest` for the requests that have none. */
  function sending(rest?: Choice) {
    const decisions = actions.flatMap(
      (action) => decisionOf(action, notesOf(action)) ?? decisionOf(action, notesOf(action), rest) ?? [],
    );
    return { disabled: decisions.length < actions.length, onClick: () => submit.mutate(decisions) };
  }

  // A choice replaces the button that had the focus, and a failure finds it disabled.
  const panel = useRef<HTMLElement>(null);
  useEffect(() => {
    if (document.activeElement !== document.body) return;
    panel.current?.querySelector<HTMLElement>("[data-decided=false], footer .primary")?.focus();
  }, [made, submit.error]);

  return (
    <section
      ref={panel}
      className="approval"
      aria-label="Approval"
      data-expanded={expanded}
      // Ignore the second click of a double click, which could hit a button that has replaced the first.
      onClickCapture={(event) => {
        if (event.detail > 1 && (event.target as Element).closest("button")) event.stopPropagation();
      }}
    >
      <header>
        <Hand />
        <h2>
          <span role="alert">{forOthers ? "Waiting for others to approve" : title}</span>
        </h2>
        {subagent && (
          <Badge tone="ask">
            <Bot /> Subagent <Line>{subagent}</Line>
          </Badge>
        )}
        <code className="clip" title="The interrupt's id">
          {id}
        </code>
        <IconButton
          icon={expanded ? Minimize2 : Maximize2}
          label={expanded ? "Leave the full window" : "Use the full window"}
          onClick={() => setExpanded(!expanded)}
        />
      </header>
      <Quorums interrupt={interrupt} />
      <fieldset disabled={submit.isPending || submit.isSuccess}>
        {/* The buttons scroll with the requests, so they come into view only after what they decide. */}
        <div className="requests" data-single={single}>
          {actions.map((action, i) => (
            <Request
              key={action.call_id}
              action={action}
              position={single ? "" : `${i + 1} of ${actions.length}`}
              notes={notesOf(action)}
              note={(change) => note(action, change)}
              choose={(choice) => choose(action, choice)}
            />
          ))}
          {!single && allowed.size > 0 && (
            <footer className="choices">
              <span className="aside">
                {made} of {actions.length} decided{edited > 0 && `, ${edited} edited`}
              </span>
              {made === actions.length ? (
                <button className="primary" {...sending()}>
                  Send decisions
                </button>
              ) : (
                <>
                  <button className="danger" {...sending("reject")}>
                    Reject {made > 0 ? "the rest" : "all"}
                  </button>
                  {!forOthers && (
                    <button className="primary" {...sending("approve")}>
                      Approve {made > 0 ? "the rest" : "all"}
                    </button>
                  )}
                </>
              )}
            </footer>
          )}
        </div>
        <Failure error={submit.error} />
      </fieldset>
    </section>
  );
}

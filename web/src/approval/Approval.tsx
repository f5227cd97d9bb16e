import { useMutation } from "@tanstack/react-query";
import { Bot, Hand } from "lucide-react";
import { useState, type ReactNode } from "react";
import { answer } from "../api/actions";
import { useScope } from "../api/queries";
import type { Interrupt } from "../api/types";
import type { Decision } from "../api/actions";
import { plural } from "../lib/format";
import { Badge, Failure } from "../ui/common";
import { Line } from "../ui/Text";
import { Quorums } from "./Quorums";
import { Request } from "./Request";

/** The approval panel. A single request is answered with one click. Several are decided first, then sent together. */
export function Approval({ interrupt }: { interrupt: Interrupt }): ReactNode {
  const { id, subagent, actions, quorums } = interrupt;
  const scope = useScope();
  const [decisions, setDecisions] = useState<(Decision | undefined)[]>(() => actions.map(() => undefined));
  const submit = useMutation({ mutationFn: (all: Decision[]) => answer(scope, id, all) });
  const single = actions.length === 1;
  const allowed = new Set(actions.flatMap((action) => action.allowed));
  const forOthers = allowed.size === 0 || (quorums.length > 0 && !allowed.has("approve"));
  const title = single ? "Waiting for your review" : `${plural(actions.length, "request")} to review`;
  const made = decisions.filter((decision) => decision !== undefined);

  function decide(index: number, decision: Decision | undefined): void {
    if (single && decision) submit.mutate([decision]);
    else setDecisions(decisions.with(index, decision));
  }

  const forRest = (type: "approve" | "reject", verb: string): ReactNode => (
    <button
      className={type === "approve" ? "primary" : "danger"}
      disabled={actions.some((action, i) => !decisions[i] && !action.allowed.includes(type))}
      onClick={() => submit.mutate(decisions.map((decision) => decision ?? { type }))}
    >
      {verb} {made.length > 0 ? "the rest" : "all"}
    </button>
  );

  return (
    <section
      className="approval"
      aria-label="Approval"
      // Ignore the second click of a double click, which could hit a button that has replaced the first.
      onClickCapture={(event) => {
        if (event.detail > 1 && (event.target as Element).closest("button")) event.stopPropagation();
      }}
    >
      <header>
        <Hand />
        <h2 role="alert">{forOthers ? "Waiting for others to approve" : title}</h2>
        {subagent && (
          <Badge tone="ask">
            <Bot /> Subagent <Line>{subagent}</Line>
          </Badge>
        )}
        <code title="The interrupt's id">{id}</code>
      </header>
      <Quorums interrupt={interrupt} />
      <fieldset disabled={submit.isPending || submit.isSuccess}>
        <div className="requests" data-single={single}>
          {actions.map((action, i) => (
            <Request
              key={action.call_id}
              action={action}
              position={single ? "" : `${i + 1} of ${actions.length}`}
              decision={decisions[i]}
              decide={(d) => decide(i, d)}
            />
          ))}
        </div>
        <Failure error={submit.error} />
        {!single && allowed.size > 0 && (
          <footer className="choices">
            <span className="aside">
              {made.length} of {actions.length} decided
            </span>
            {made.length === actions.length ? (
              <button className="primary" onClick={() => submit.mutate(made)}>
                Send decisions
              </button>
            ) : (
              <>
                {forRest("reject", "Reject")}
                {!forOthers && forRest("approve", "Approve")}
              </>
            )}
          </footer>
        )}
      </fieldset>
    </section>
  );
}

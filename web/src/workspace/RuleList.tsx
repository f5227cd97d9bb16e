import type { ReactNode } from "react";
import type { Approvers, Finding, Restrictions } from "../api/types";
import { namesOf } from "../approval/Quorums";
import { Badge, toneOf } from "../ui/common";
import { Line } from "../ui/Text";

const shadowLabels: Record<string, string> = { shadowed: "shadowed", "partly-shadowed": "partly shadowed" };

/** One list of rules. `findings` are the policy check's for this list. */
export function RuleList({ of, findings = [] }: { of: Restrictions; findings?: Finding[] }): ReactNode {
  return (
    <ul className="table">
      {of.rules.map(({ mode, operations, paths, approvers, accept_edits }, i) => (
        <li key={i} className="rule">
          <span className="aside">{i + 1}</span>
          <Badge tone={toneOf[mode]}>{mode}</Badge>
          <span>{operations}</span>
          <code>
            {paths.join("\n")}
            {approvers && <Needs approvers={approvers} />}
          </code>
          {accept_edits && <p className="aside">It does not ask in accept-edits mode.</p>}
          {findings
            .filter(({ rule, code }) => rule === i + 1 && shadowLabels[code])
            .map(({ code, severity, message }) => (
              <p key={message} className="aside">
                <Badge tone={severity === "error" ? "bad" : "ask"}>{shadowLabels[code]}</Badge> <Line>{message}</Line>
              </p>
            ))}
        </li>
      ))}
      <li className="aside">These rules allow whatever they do not match.</li>
      {of.interrupt_on.length > 0 && <li>Calls to {of.interrupt_on.join(", ")} also need approval.</li>}
    </ul>
  );
}

export function Needs({ approvers }: { approvers: Approvers }): ReactNode {
  return (
    <span className="aside">
      <Line>{` (${Math.max(approvers.count, 1)} of ${namesOf(approvers)})`}</Line>
    </span>
  );
}

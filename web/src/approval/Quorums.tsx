import type { ReactNode } from "react";
import type { Approvers, Interrupt } from "../api/types";
import { Badge } from "../ui/common";
import { Line } from "../ui/Text";

/** Lists the users and groups that may approve. */
export function namesOf({ users = [], groups = [] }: Approvers): string {
  return [...users, ...groups.map((group) => `the group ${group}`)].join(", ");
}

/** Who must approve an interrupt, who has, and by when. */
export function Quorums({ interrupt }: { interrupt: Interrupt }): ReactNode {
  const { quorums, requesters, expires_at: expires, actions } = interrupt;
  if (quorums.length === 0) return null;
  return (
    <ul className="quorums" aria-label="Approvers">
      {quorums.map((quorum) => {
        const { rule, count, approved = [] } = quorum;
        return (
          <li key={rule}>
            <Badge tone={approved.length >= count ? "good" : "ask"}>
              {approved.length} of {count}
            </Badge>{" "}
            <Line>
              {`approvals from ${namesOf(quorum)}` +
                (quorums.length > 1 || rule !== actions[0]?.verdict.rule ? `, under ${rule}.` : ".") +
                (approved.length > 0 ? ` Approved by ${approved.join(", ")}.` : "")}
            </Line>
          </li>
        );
      })}
      <li className="aside">
        <Line>{`Requested by ${requesters.join(", ")}, who cannot approve.`}</Line>
        {expires && (
          <>
            {" Expires "}
            <time dateTime={expires}>
              {new Date(expires).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" })}
            </time>
            .
          </>
        )}
      </li>
    </ul>
  );
}

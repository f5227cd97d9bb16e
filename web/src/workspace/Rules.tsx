import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { Search } from "lucide-react";
import { Fragment, useState, type ReactNode } from "react";
import { revoke } from "../api/actions";
import { get, route } from "../api/client";
import { scoped, useScope } from "../api/queries";
import type { Agent, Approvers, Finding, Restrictions, Snapshot, Verdict } from "../api/types";
import { namesOf } from "../approval/Quorums";
import { Await, Badge, Failure, Notice, toneOf } from "../ui/common";
import { Line } from "../ui/Text";

export function Rules({ agent, grants }: { agent: Agent; grants: Snapshot["grants"] }): ReactNode {
  const scope = useScope();
  const revoking = useMutation({ mutationFn: (grant: string) => revoke(scope, grant) });
  const findings = useQuery({
    queryKey: ["check", agent.name],
    queryFn: ({ signal }) => get<Finding[]>(route("check", { agent: agent.name }), signal),
    staleTime: 30_000, // the check walks the disk
  });
  return (
    <div className="sheet">
      <h2>Explain a path</h2>
      <Explain />

      <h2>Rules</h2>
      <p className="aside">The first matching rule decides. Rules apply to tools, commands and this web UI.</p>
      <RuleList of={agent} />
      {agent.layers.map((layer, i) => (
        <Fragment key={i}>
          <h2>
            Rules of <Line>{layer.name}</Line>
          </h2>
          <p className="aside">These apply too, and the strictest verdict wins.</p>
          <RuleList of={layer} />
        </Fragment>
      ))}

      <h2>Policy check</h2>
      {agent.warnings.map((warning) => (
        <Notice key={warning} tone="ask">
          {warning}
        </Notice>
      ))}
      <Await query={findings}>
        {(all) =>
          all.length === 0 ? (
            <Notice tone="good">The check found nothing to fix.</Notice>
          ) : (
            <ul className="table">
              {all.map(({ severity, message, mend, rule, layer }, i) => (
                <li key={i} className="finding">
                  <Badge tone={severity === "error" ? "bad" : "ask"}>
                    {rule && !layer ? `${severity}, rule ${rule}` : severity}
                  </Badge>
                  <p>
                    <Line>{message}</Line>
                  </p>
                  <p className="aside">
                    <Line>{mend}</Line>
                  </p>
                </li>
              ))}
            </ul>
          )
        }
      </Await>

      <h2>Allowed for this thread</h2>
      <Failure error={revoking.error} />
      <ul className="table">
        {grants.map(({ id, scope, user }) => (
          <li key={id} className="pair">
            <span>
              <Line>{user ? `${scope}, by ${user}` : scope}</Line>
            </span>
            <button disabled={revoking.isPending} onClick={() => revoking.mutate(id)}>
              Revoke
            </button>
          </li>
        ))}
        {grants.length === 0 && <li className="aside">No approval has been given for the rest of the thread.</li>}
      </ul>

      <h2>Mounts</h2>
      <ul className="table">
        {agent.mounts.map(({ path, kind, namespace, read_only }) => (
          <li key={path} className="pair">
            <code>{path}</code>
            <span className="aside">{[kind, namespace, read_only && "read-only"].filter(Boolean).join(" · ")}</span>
          </li>
        ))}
      </ul>
    </div>
  );
}

function RuleList({ of: { rules, interrupt_on } }: { of: Restrictions }): ReactNode {
  return (
    <ul className="table">
      {rules.map(({ mode, operations, paths, approvers }, i) => (
        <li key={i} className="rule">
          <span className="aside">{i + 1}</span>
          <Badge tone={toneOf[mode]}>{mode}</Badge>
          <span>{operations}</span>
          <code>
            {paths.join("\n")}
            {approvers && <Needs approvers={approvers} />}
          </code>
        </li>
      ))}
      <li className="aside">Anything that matches no rule is allowed.</li>
      {interrupt_on.length > 0 && <li>Calls to {interrupt_on.join(", ")} also need approval.</li>}
    </ul>
  );
}

function Needs({ approvers }: { approvers: Approvers }): ReactNode {
  return (
    <span className="aside">
      <Line>{` (${Math.max(approvers.count, 1)} of ${namesOf(approvers)})`}</Line>
    </span>
  );
}

function Explain(): ReactNode {
  const [path, setPath] = useState("");
  const query = useQuery({
    ...scoped<(Verdict & { approvers?: Approvers[] })[]>(useScope(), "explain", { path }),
    enabled: path !== "",
    placeholderData: keepPreviousData,
  });
  return (
    <>
      <label className="search">
        <Search />
        <input
          aria-label="Path to explain"
          placeholder="/workspace/.env"
          autoCapitalize="off"
          spellCheck={false}
          value={path}
          onChange={(event) => setPath(event.target.value)}
        />
      </label>
      <div aria-live="polite">
        {path && (
          <Await query={query}>
            {(verdicts) => (
              <ul className="table">
                {verdicts.map(({ operation, mode, rule, approvers }) => (
                  <li key={operation} className="verdict">
                    <span>{operation}</span>
                    <Badge tone={toneOf[mode]}>{mode}</Badge>
                    <span>
                      <Line>{rule}</Line>
                      {approvers?.map((quorum, i) => (
                        <Needs key={i} approvers={quorum} />
                      ))}
                    </span>
                  </li>
                ))}
              </ul>
            )}
          </Await>
        )}
      </div>
    </>
  );
}

import { useMutation, useQuery } from "@tanstack/react-query";
import { Fragment, type ReactNode } from "react";
import { revoke } from "../api/actions";
import { get, route } from "../api/client";
import { refreshFiles, scoped, useOwned, useScope } from "../api/queries";
import type { Agent, Finding, Grant } from "../api/types";
import { Await, Badge, Failure, Notice } from "../ui/common";
import { Line, plain } from "../ui/Text";
import { Explain } from "./Explain";
import { RuleList } from "./RuleList";

export function Rules({ agent }: { agent: Agent }): ReactNode {
  const findings = useQuery({
    queryKey: ["check", agent.name],
    queryFn: ({ signal }) => get<Finding[]>(route("check", { agent: agent.name }), signal),
    staleTime: 30_000, // the check walks the disk
  });
  const findingsOf = (layer?: string, subagent?: string) =>
    findings.data?.filter((found) => found.layer === layer && found.subagent === subagent);
  return (
    <div className="sheet">
      <h2>Explain a path</h2>
      <Explain />

      <h2>Allowed for this thread</h2>
      <Grants />

      <h2>Rules</h2>
      <p className="aside">The first matching rule decides. Rules apply to tools, commands and this web UI.</p>
      <RuleList of={agent} findings={findingsOf()} />
      <p className="aside">
        In plan mode, the agent may write nothing.{" "}
        {agent.rules.some((rule) => rule.accept_edits)
          ? "In accept-edits mode, the rules that say so above do not ask."
          : "No rule has accept_edits, so accept-edits mode changes nothing."}
      </p>
      {agent.layers.map((layer, i) => (
        <Fragment key={i}>
          <h2>
            Rules of <Line>{layer.name}</Line>
          </h2>
          <p className="aside">
            These apply too, and the strictest verdict wins. No mode or rule above can loosen them.
          </p>
          <RuleList of={layer} findings={findingsOf(layer.name)} />
        </Fragment>
      ))}
      {agent.subagent_rules.map((subagent) => (
        <Fragment key={subagent.name}>
          <h2>
            Rules of the subagent <Line>{subagent.name}</Line>
          </h2>
          <p className="aside">These apply to its calls, besides all of the above.</p>
          <RuleList of={subagent} findings={findingsOf(undefined, subagent.name)} />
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
              {all.map(({ severity, message, mend, rule, layer, subagent }, i) => (
                <li key={i} className="finding">
                  <Badge tone={severity === "error" ? "bad" : "ask"}>
                    {rule && !layer && !subagent ? `${severity}, rule ${rule}` : severity}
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

function Grants(): ReactNode {
  const scope = useScope();
  const owned = useOwned();
  const { data: grants = [], error } = useQuery({ ...scoped<Grant[]>(scope, "grants"), enabled: scope.thread !== "" });
  const revoking = useMutation({ mutationFn: (grant: string) => revoke(scope, grant).finally(refreshFiles) });
  return (
    <>
      <Failure error={revoking.error ?? error} />
      <ul className="table">
        {grants.map(({ id, scope, user }) => (
          <li key={id} className="pair">
            <span>
              <Line>{user ? `${scope}, by ${user}` : scope}</Line>
            </span>
            <button
              aria-label={`Revoke ${plain(scope)}`}
              disabled={!owned || revoking.isPending}
              onClick={() => revoking.mutate(id)}
            >
              Revoke
            </button>
          </li>
        ))}
        {grants.length === 0 && <li className="aside">No approval has been given for the rest of the thread.</li>}
      </ul>
    </>
  );
}

import { ArrowRight } from "lucide-react";
import type { ReactNode } from "react";
import type { Agent } from "../api/types";
import { navigate } from "../lib/location";
import { Notice } from "../ui/common";

interface Props {
  agents: Agent[];
  chosen: Agent;
  suggest: (agent: string, prompt: string) => void;
}

export function Welcome({ agents, chosen, suggest }: Props): ReactNode {
  return (
    <div className="welcome">
      <div>
        <h2>What should the agent work on?</h2>
        <p className="lead">
          Watch its files as they appear, review the changes that need approval, and read each decision in the audit
          log.
        </p>
        {agents.map((agent) => (
          <section key={agent.name} className="agent" data-chosen={agent === chosen}>
            <label>
              <input
                type="radio"
                name="agent"
                checked={agent === chosen}
                onChange={() => navigate({ agent: agent.name, path: "" }, "replace")}
              />
              <strong>{agent.name}</strong>
              <span>{agent.description || agent.mounts.map(({ path, kind }) => `${path} on ${kind}`).join(", ")}</span>
            </label>
            {agent.prompts.map((prompt) => (
              <button key={prompt} className="suggestion" onClick={() => suggest(agent.name, prompt)}>
                {prompt} <ArrowRight />
              </button>
            ))}
            {agent.warnings.map((warning) => (
              <Notice key={warning} tone="ask">
                {warning}
              </Notice>
            ))}
          </section>
        ))}
        {chosen.model.startsWith("script:") && (
          <p className="aside">
            The model is a script: it plays fixed steps and does not understand what you type. The files, rules,
            approvals and audit are real. For a real model, start Paddock with <code>--model</code>.
          </p>
        )}
      </div>
    </div>
  );
}

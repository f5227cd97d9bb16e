import { ArrowRight } from "lucide-react";
import type { ReactNode } from "react";
import { textOf, type Thread } from "../api/thread";
import type { Agent } from "../api/types";

interface Props {
  agents: Agent[];
  thread: Thread;
  suggest: (agent: string, prompt: string) => void;
}

/** Offers the next suggested prompt. A scripted model can answer only the suggested prompts. */
export function NextPrompt({ agents, thread, suggest }: Props): ReactNode {
  const suggestions = agents.flatMap(({ name, prompts }) => prompts.map((prompt) => ({ name, prompt })));
  const [first] = thread.messages;
  if (!first) return null;
  const here = suggestions.findIndex(({ prompt }) => prompt === textOf(first));
  const next = here < 0 ? suggestions.find(({ name }) => name !== thread.info.agent) : suggestions[here + 1];
  return (
    next && (
      <button className="suggestion next-prompt" onClick={() => suggest(next.name, next.prompt)}>
        <span>
          <strong>Next:</strong> {next.prompt}
        </span>
        <ArrowRight />
      </button>
    )
  );
}

import { ArrowRight } from "lucide-react";
import type { ReactNode } from "react";
import { textOf, type Thread } from "../api/thread";
import type { Agent } from "../api/types";

interface Props {
  agents: Agent[];
  thread: Thread;
  suggest: (agent: string, prompt: string) => void;
}

/** Offers the suggested prompt after this thread's, since a scripted model has no answer to any other. */
export function TourStop({ agents, thread, suggest }: Props): ReactNode {
  const stops = agents.flatMap(({ name, prompts }) => prompts.map((prompt) => ({ name, prompt })));
  const [first] = thread.messages;
  if (!first) return null;
  const here = stops.findIndex(({ prompt }) => prompt === textOf(first));
  const next = here < 0 ? stops.find(({ name }) => name !== thread.info.agent) : stops[here + 1];
  return (
    next && (
      <button className="suggestion tour-stop" onClick={() => suggest(next.name, next.prompt)}>
        <span>
          <strong>Next:</strong> {next.prompt}
        </span>
        <ArrowRight />
      </button>
    )
  );
}

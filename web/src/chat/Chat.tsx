import { useMutation } from "@tanstack/react-query";
import { FlaskConical } from "lucide-react";
import { useEffect, type ReactNode } from "react";
import { continueRun, send, stop } from "../api/actions";
import type { Followed } from "../api/follow";
import { useScope, type Scope } from "../api/queries";
import type { Thread } from "../api/thread";
import type { Agent, Session } from "../api/types";
import { Approval } from "../approval/Approval";
import { compact, money } from "../lib/format";
import { navigate, useViewState } from "../lib/location";
import { Badge, Failure, Loading, Notice } from "../ui/common";
import { Line } from "../ui/Text";
import { Composer } from "./Composer";
import { Jobs } from "./Jobs";
import { Plan } from "./Plan";
import { NextPrompt } from "./NextPrompt";
import { Transcript } from "./Transcript";
import { Unavailable } from "./Unavailable";
import { Welcome } from "./Welcome";

export function Chat({ session, agent, followed }: { session: Session; agent: Agent; followed: Followed }): ReactNode {
  const scope = useScope();
  const linked = useViewState().interrupt;
  const { agents, user } = session;
  const { thread } = followed;
  // A reviewer or an approver may read and answer another user's thread, but not send to it.
  const maySend = !thread || (thread.info.owner ?? "") === user;
  const action = useMutation({ mutationFn: (work: (scope: Scope) => Promise<void>) => work(scope) });
  const { reset } = action;
  useEffect(reset, [reset, scope.thread]);
  const run = thread?.run ?? "";

  function suggest(agent: string, prompt: string): void {
    navigate({ agent }, "replace");
    action.mutate(({ thread }) => send({ thread, agent }, prompt));
  }

  function suggestInNewThread(agent: string, prompt: string): void {
    action.mutate(async () => {
      await send({ thread: "", agent }, prompt);
      navigate({ agent, tab: "", path: "" }, "replace");
    });
  }

  function body(): ReactNode {
    if (followed.error) return <Unavailable error={followed.error} />;
    if (thread && (thread.messages.length > 0 || run)) return <Transcript key={scope.thread} thread={thread} />;
    if (action.isPending || (scope.thread && !thread)) return <Loading />;
    return <Welcome agents={scope.thread ? [agent] : agents} chosen={agent} suggest={suggest} />;
  }

  const scripted = agent.model.startsWith("script:");
  const stalled = thread && !run && !thread.interrupt && (thread.error || thread.unfinished);
  return (
    <main className="chat">
      <header className="bar">
        <h1 className="clip">
          <Line>{thread?.info.title || (scope.thread && !thread ? "Thread" : "New thread")}</Line>
        </h1>
        {scripted ? (
          <span title="This model plays fixed steps. It does not understand what you type.">
            <Badge tone="quiet">
              <FlaskConical /> Scripted model
            </Badge>
          </span>
        ) : (
          <Badge tone="quiet">{agent.model}</Badge>
        )}
      </header>
      {body()}
      <div className="dock">
        {thread?.warnings.map((warning) => (
          <Notice key={warning} tone="ask">
            {warning}
          </Notice>
        ))}
        {stalled && (
          <Notice
            tone={thread.error ? "bad" : "quiet"}
            action={
              maySend && thread.unfinished && <button onClick={() => action.mutate(continueRun)}>Continue</button>
            }
          >
            {thread.error || "The run stopped before it had finished."}
          </Notice>
        )}
        {thread && <Plan todos={thread.todos} collapsed={Boolean(thread.interrupt)} />}
        {thread && <Jobs key={scope.thread} jobs={thread.jobs} collapsed={Boolean(thread.interrupt)} />}
        {thread?.interrupt && linked && linked !== thread.interrupt.id && (
          <Notice tone="ask">The request that your link was for is no longer waiting. This is a different one.</Notice>
        )}
        {thread?.interrupt && (
          <Approval
            key={thread.interrupt.id + thread.error + JSON.stringify(thread.interrupt.quorums)}
            interrupt={thread.interrupt}
          />
        )}
        {scripted && maySend && thread && !run && !thread.interrupt && !action.isPending && (
          <NextPrompt agents={agents} thread={thread} suggest={suggestInNewThread} />
        )}
        <Failure error={action.error} />
        {maySend && (
          <Composer
            disabled={Boolean(followed.error)}
            paused={Boolean(thread?.interrupt)}
            busy={action.isPending || Boolean(run)}
            send={(text) => action.mutateAsync((scope) => send(scope, text))}
            stop={run ? () => action.mutate((scope) => stop(scope, run)) : undefined}
          />
        )}
        <p className="usage">
          <span className="clip">{agent.name}</span>
          {thread && <Spending thread={thread} />}
        </p>
      </div>
    </main>
  );
}

function Spending({ thread }: { thread: Thread }): ReactNode {
  const { usage, context_tokens: context, context_window: window } = thread;
  const [total, turn] = [money(thread.cost), money(thread.turn_cost)];
  const cost = total === turn ? total : `${total} (this turn ${turn})`;
  return (
    <span>
      {(usage.input ?? 0) + (usage.output ?? 0) > 0 &&
        `${compact(usage.input ?? 0)} in · ${compact(usage.output ?? 0)} out · cost ${cost} · `}
      {compact(context)}
      {window > 0 && ` of ${compact(window)}`} tokens in context
    </span>
  );
}

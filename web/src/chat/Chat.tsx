import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, type ReactNode } from "react";
import { continueRun, send, stop } from "../api/actions";
import type { Followed } from "../api/follow";
import { useOwned, useScope, type Scope } from "../api/queries";
import type { Thread } from "../api/thread";
import type { Agent, Session } from "../api/types";
import { Approval } from "../approval/Approval";
import { Overtaken } from "../approval/Overtaken";
import { compact, money } from "../lib/format";
import { navigate } from "../lib/location";
import { Failure, Loading } from "../ui/common";
import { ChatHeader } from "./ChatHeader";
import { Composer } from "./Composer";
import { Jobs } from "./Jobs";
import { ModeSwitch } from "./ModeSwitch";
import { Notices } from "./Notices";
import { Plan } from "./Plan";
import { NextPrompt } from "./NextPrompt";
import { Transcript } from "./Transcript";
import { Unavailable } from "./Unavailable";
import { Welcome } from "./Welcome";

export function Chat({ session, agent, followed }: { session: Session; agent: Agent; followed: Followed }): ReactNode {
  const scope = useScope();
  const { agents } = session;
  const { thread } = followed;
  const maySend = useOwned();
  const action = useMutation({ mutationFn: (work: (scope: Scope) => Promise<void>) => work(scope) });
  const { reset } = action;
  const run = thread?.run ?? "";
  useEffect(reset, [reset, scope.thread, run]);

  // A decision removes the button that had the focus. The composer, where there is one, takes it first.
  const main = useRef<HTMLElement>(null);
  const interrupt = thread?.interrupt?.id;
  useEffect(() => {
    if (scope.thread && document.activeElement === document.body) main.current?.focus();
  }, [scope.thread, interrupt]);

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
  return (
    <main ref={main} className="chat" tabIndex={-1}>
      {/* Siblings need different keys, or React leaves the old header on the page. */}
      <ChatHeader key={`header ${scope.thread}`} agent={agent} thread={thread} owned={maySend} />
      {body()}
      <div className="dock">
        {thread && <Notices thread={thread} resume={maySend ? () => action.mutate(continueRun) : undefined} />}
        {/* A reviewer loses sight of another user's thread as soon as someone else answers its request. */}
        {followed.error?.status === 404 && (
          <div className="notices">
            <Overtaken />
          </div>
        )}
        {thread && <Plan todos={thread.todos} collapsed={Boolean(thread.interrupt)} />}
        {thread && <Jobs key={scope.thread} jobs={thread.jobs} collapsed={Boolean(thread.interrupt)} />}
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
            thread={thread}
            disabled={Boolean(followed.error)}
            paused={Boolean(thread?.interrupt)}
            busy={action.isPending || Boolean(run) || (scope.thread !== "" && !thread)}
            send={(text) => action.mutateAsync((scope) => send(scope, text))}
            stop={run ? () => action.mutate((scope) => stop(scope, run)) : undefined}
          />
        )}
        <div className="usage">
          {!followed.error && <ModeSwitch key={scope.thread} mode={thread?.mode} disabled={!maySend} />}
          <span className="clip">{agent.name}</span>
          {thread && <Spending thread={thread} />}
        </div>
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

// The UI's copy of a thread: the latest snapshot, with the run's later events applied to it.

import type { AgentEvent, Audited, Conversation, Cost, Message, Snapshot } from "./types";

export interface Draft {
  id: string;
  text: string;
  reasoning: string;
}

export interface Thread extends Snapshot {
  /** Replies that are arriving, by task. The main agent's is under "". */
  drafts: Record<string, Draft | undefined>;
  /** The output so far of commands, by call. */
  output: Record<string, string | undefined>;
  lastWritten: string;
}

/** How much of a running command's output is kept. */
const outputTail = 32_000;

/** Until a command starts, its output is how far the sandbox's copy has come. What follows replaces it. */
const copyProgress = /^\[Copying the project for the sandbox: .*\]\n$/;

export function mergeAudited(known: Audited | undefined, news: Audited): Audited {
  return { reviews: { ...known?.reviews, ...news.reviews }, hooks: { ...known?.hooks, ...news.hooks } };
}

export function withSnapshot(thread: Thread | undefined, snapshot: Snapshot): Thread {
  const live = snapshot.run !== "" && snapshot.run === thread?.run ? thread : { drafts: {}, output: {} };
  return {
    ...snapshot,
    messages: [...(thread?.messages.slice(0, snapshot.keep) ?? []), ...snapshot.messages],
    tasks: { ...thread?.tasks, ...snapshot.tasks },
    ...mergeAudited(thread, snapshot),
    drafts: live.drafts,
    output: live.output,
    lastWritten: thread?.lastWritten ?? "",
  };
}

/** Returns the run that is running, or else the one that ran last. */
export const runOf = (thread: Thread): string => thread.run || thread.last_run;

/** Drops partial replies and output, which the server sends again on a new connection. */
export const withoutDrafts = (thread: Thread): Thread => ({ ...thread, drafts: {}, output: {} });

function costsWith(thread: Thread, reply: Message | undefined): Pick<Thread, "cost" | "turn_cost"> {
  const add = ({ dollars, at_least: known = 0 }: Cost): Cost => {
    const sum = (dollars ?? known) + (reply?.cost ?? 0);
    return dollars === null || reply?.cost === undefined ? { dollars: null, at_least: sum } : { dollars: sum };
  };
  return { cost: add(thread.cost), turn_cost: add(thread.turn_cost) };
}

export function withEvent(thread: Thread, event: AgentEvent): Thread {
  const task = event.task ?? "";
  const conversation: Conversation = task
    ? (thread.tasks[task] ?? { messages: [], todos: [], grades: event.grades })
    : thread;
  const changed = (change: Partial<Conversation>): Thread =>
    task ? { ...thread, tasks: { ...thread.tasks, [task]: { ...conversation, ...change } } } : { ...thread, ...change };

  switch (event.type) {
    case "delta": {
      const { message_id: id = "", delta = {} } = event;
      const earlier = thread.drafts[task];
      const draft = earlier?.id === id && !delta.restart ? earlier : { id, text: "", reasoning: "" };
      const grown = { id, text: draft.text + (delta.text ?? ""), reasoning: draft.reasoning + (delta.reasoning ?? "") };
      return { ...thread, drafts: { ...thread.drafts, [task]: grown } };
    }
    case "message": {
      if (!event.message) return thread;
      const { input = 0, output = 0 } = event.message.usage ?? {};
      return {
        ...changed({ messages: [...conversation.messages, event.message] }),
        usage: { input: (thread.usage.input ?? 0) + input, output: (thread.usage.output ?? 0) + output },
        ...(isPrompt(event.message) && !task && { turn_cost: { dollars: 0 } }),
        ...(event.message.role === "assistant" && costsWith(thread, event.message)),
      };
    }
    case "compaction":
      return { ...thread, ...costsWith(thread, event.message) };
    case "output": {
      const { call_id: call = "", text: more = "" } = event;
      const text = ((thread.output[call] ?? "").replace(copyProgress, "") + more).slice(-outputTail);
      return { ...thread, output: { ...thread.output, [call]: text } };
    }
    case "changes":
      return { ...thread, lastWritten: event.changes?.preview?.[0]?.path ?? thread.lastWritten };
    case "mode":
      return { ...thread, mode: event.mode ?? thread.mode };
    case "todos":
      return changed({ todos: event.todos ?? [] });
    case "loaded":
      return task ? thread : { ...thread, loaded: event.loaded ?? {} };
    default:
      return thread;
  }
}

/** Returns the reply that is streaming in a conversation, unless the complete message has arrived. */
export function draftOf(thread: Thread, task: string, messages: Message[]): Draft | undefined {
  const draft = thread.drafts[task];
  return draft && !messages.findLast((message) => message.id === draft.id) ? draft : undefined;
}

export const isPrompt = (message: Message): boolean => message.role === "user" && !message.id.startsWith("note-");

export function textOf(message: Message, kind: "text" | "reasoning" = "text"): string {
  return (message.parts ?? []).map((part) => (part.kind === kind ? part.text : "")).join("");
}

export function resultsOf(messages: Message[]): Map<string | undefined, Message> {
  return new Map(messages.filter((message) => message.role === "tool").map((message) => [message.call_id, message]));
}

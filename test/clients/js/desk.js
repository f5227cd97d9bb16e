// What the tests say to the agent in testdata, and how they read its answers.
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {import("sdk-1.17").Client} Client */
/** @typedef {{event: string, data: any, id?: string}} Frame */

export const AGENT = "desk";
export const NOTE = "/notes/kase.md";
export const REPORT = "/reports/kase.md";
export const COUNT = "one two three four five six seven eight";
export const APPROVE = { decisions: [{ type: "approve" }] };

/** Options for a suite. The limit is only there to end a hang. */
export const SUITE = { timeout: 180_000 };

/** @type {(content: string) => {messages: object[]}} */
export const say = (content) => ({ messages: [{ type: "human", content }] });

/** @type {(messages: {content: unknown, text?: string}[]) => unknown[]} */
export const texts = (messages) => messages.map((message) => message.text ?? message.content);

/** @type {(values: {files?: Record<string, {content: string}>}) => Record<string, string>} */
export const contents = (values) =>
  Object.fromEntries(Object.entries(values.files ?? {}).map(([path, file]) => [path, file.content]));

/** @type {(interrupt: {value: any}) => string[]} */
export const asked = (interrupt) => interrupt.value.action_requests.map((request) => request.args.file_path);

/** @type {(frames: Frame[], event: string) => any[]} */
export const dataOf = (frames, event) => frames.filter((frame) => frame.event === event).map((frame) => frame.data);

/**
 * Reads a stream to its end, or up to the first frame that `last` picks.
 * @param {AsyncIterable<Frame>} stream
 * @param {(frame: Frame) => boolean} [last]
 * @returns {Promise<Frame[]>}
 */
export async function collect(stream, last) {
  const frames = [];
  for await (const frame of stream) {
    if (frame.event === "error") throw new Error(`the run failed: ${JSON.stringify(frame.data)}`);
    frames.push(frame);
    if (last?.(frame)) break;
  }
  return frames;
}

/**
 * Retries a check until it stops throwing.
 * @template T
 * @param {() => T | Promise<T>} check
 * @returns {Promise<T>}
 */
export async function eventually(check) {
  for (const deadline = Date.now() + 30_000; ; await sleep(10)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/**
 * Runs a prompt on a new thread until it ends or pauses.
 * @param {Client} client
 * @param {string} prompt
 * @returns {Promise<{thread: string, values: any, interrupt: any}>}
 */
export async function begin(client, prompt) {
  const { thread_id: thread } = await client.threads.create();
  const values = await client.runs.wait(thread, AGENT, { input: say(prompt) });
  return { thread, values, interrupt: values.__interrupt__?.[0] };
}

/** @type {(client: Client, thread: string, answer: unknown) => Promise<any>} */
export const resume = (client, thread, answer) => client.runs.wait(thread, AGENT, { command: { resume: answer } });

/**
 * Starts a run that never ends by itself, and waits for its first word.
 * @param {Client} client
 * @param {object} [options] more of the run's request
 * @returns {Promise<{thread: string, run: string, hangUp: () => void}>}
 */
export async function stall(client, options) {
  const { thread_id: thread } = await client.threads.create();
  const link = new AbortController();
  const request = { input: say("Stall."), streamMode: "messages-tuple", signal: link.signal, ...options };
  let run;
  const stream = client.runs.stream(thread, AGENT, { ...request, onRunCreated: (created) => (run = created.run_id) });
  // Not `for await`, since leaving that loop would close the connection.
  while ((await stream.next()).value.event !== "messages");
  return { thread, run, hangUp: () => link.abort() };
}

// Does a job with Deep Agents for JavaScript. The Go package work defines jobs, steps and reports.

import { readFileSync } from "node:fs";
import { performance } from "node:perf_hooks";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { MemorySaver } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { createDeepAgent } from "deepagents";

/** @typedef {{first_thread: number, threads: number, first_step: number, steps: number, together: boolean}} Batch */
/** @typedef {import("@langchain/core/messages").BaseMessage} Message */

/** @type {{database: string, base_url: string, delay_ms: number, batches: Batch[]}} */
const job = JSON.parse(process.argv[2]);

// A window so large that nothing is summarised.
const profile = { maxInputTokens: 2 ** 30 };
const filler = "The quick brown fox jumps over the lazy dog, and then rests up.\n".repeat(14);
let checked = 0;

/** @type {(thread: number, index: number) => string} */
const pathOf = (thread, index) => `/work/${thread}-${index >> 1}.txt`;

/** @type {(path: string) => string[]} */
const endsOf = (path) => [`The first line of ${path}`, `The last line of ${path}`];

/** @type {(last: Message) => AIMessage} */
function reply(last) {
  const isResult = ToolMessage.isInstance(last);
  let [thread, index, end] = (isResult ? last.tool_call_id : last.text).split("_").slice(1).map(Number);
  if (isResult) {
    const path = pathOf(thread, index);
    if (!(index % 2 ? endsOf(path) : [path]).every((wanted) => last.text.includes(wanted))) {
      throw new Error(`${last.tool_call_id} has the wrong result: ${last.text}`);
    }
    checked++;
    index++;
  }
  if (index >= end) return new AIMessage("done");

  const file_path = pathOf(thread, index);
  const [first, final] = endsOf(file_path).map((line) => `${line.padEnd(63)}\n`);
  const call = index % 2
    ? { name: "read_file", args: { file_path } }
    : { name: "write_file", args: { file_path, content: first + filler + final } };
  return new AIMessage({ content: "", tool_calls: [{ id: `step_${thread}_${index}_${end}`, ...call }] });
}

class ScriptedModel extends BaseChatModel {
  _llmType() {
    return "script";
  }

  get profile() {
    return profile;
  }

  bindTools() {
    return this;
  }

  /** @param {Message[]} messages */
  async _generate(messages) {
    if (job.delay_ms) await sleep(job.delay_ms);
    return { generations: [{ text: "", message: reply(messages[messages.length - 1]) }] };
  }
}

/** @type {() => Promise<BaseChatModel>} */
async function newModel() {
  if (!job.base_url) return new ScriptedModel({});
  const { ChatOpenAI } = await import("@langchain/openai");
  class ServedModel extends ChatOpenAI {
    get profile() {
      return profile;
    }
  }
  return new ServedModel({ model: "script", apiKey: "none", configuration: { baseURL: job.base_url } });
}

const checkpointer = job.database ? SqliteSaver.fromConnString(job.database) : new MemorySaver();
const agent = createDeepAgent({ model: await newModel(), checkpointer });

/** @type {(batch: Batch, thread: number) => Promise<void>} */
async function turn(batch, thread) {
  const prompt = `step_${thread}_${batch.first_step}_${batch.first_step + batch.steps}`;
  const { messages } = await agent.invoke(
    { messages: [{ role: "user", content: prompt }] },
    { configurable: { thread_id: `thread-${thread}` } },
  );
  const answer = messages[messages.length - 1].text;
  if (answer !== "done") throw new Error(`${prompt} ended with ${answer}`);
}

let report = {};
for (const batch of job.batches) {
  checked = 0;
  const [cpu, began] = [process.cpuUsage(), performance.now()];
  const threads = Array.from({ length: batch.threads }, (_, i) => batch.first_thread + i);
  if (batch.together) {
    await Promise.all(threads.map((thread) => turn(batch, thread)));
  } else {
    for (const thread of threads) await turn(batch, thread);
  }
  const { user, system } = process.cpuUsage(cpu);
  report = { checked, cpu_ms: (user + system) / 1000, wall_ms: performance.now() - began };
}
if (checkpointer instanceof SqliteSaver) checkpointer.db.close();

const peak_kb = parseInt(readFileSync("/proc/self/status", "utf8").split("VmHWM:")[1]);
process.stdout.write(`${JSON.stringify({ ...report, peak_kb })}\n`);

import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { expect } from "../harness";

interface Message {
  role: string;
  content: unknown;
  tool_call_id?: string;
}

export interface Call {
  id: string;
  name: string;
  args: object;
}

/**
 * A Chat Completions server that holds each request until the walk answers it. A run therefore lasts for as many
 * steps as the walk chooses, and the walk sees what the model is told. A thread is known by its first prompt.
 */
export class Provider {
  private readonly waiting = new Map<string, { messages: Message[]; response: ServerResponse }>();
  private readonly server = createServer((request, response) => {
    json(request).then(
      (body) => {
        const { messages } = body as { messages: Message[] };
        const first = String(messages.find(({ role }) => role === "user")?.content);
        this.waiting.set(first, { messages, response });
      },
      () => response.destroy(), // Paddock is stopping, and asks again when it is back
    );
  });

  /** Returns the base URL. */
  async listen(): Promise<string> {
    // Closing an idle connection could fail a request that is just being sent on it.
    this.server.keepAliveTimeout = 0;
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/v1`;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  /** Drops the requests of a Paddock that has stopped. */
  forget(): void {
    this.waiting.clear();
  }

  /** Waits for a thread's request, and returns its messages. */
  async asked(first: string): Promise<Message[]> {
    const message = "What ran is what was decided: the run goes on to the model";
    await expect.poll(() => [...this.waiting.keys()], { message, intervals: [5, 10, 20] }).toContain(first);
    return this.waiting.get(first)?.messages ?? [];
  }

  async reply(first: string, text: string, calls: Call[] = []): Promise<void> {
    await this.asked(first);
    const tool_calls = calls.map(({ id, name, args }, index) => ({
      index,
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
    const delta = { role: "assistant", content: text, tool_calls };
    const chunk = { choices: [{ index: 0, delta, finish_reason: calls.length > 0 ? "tool_calls" : "stop" }] };
    this.waiting
      .get(first)
      ?.response.writeHead(200, { "Content-Type": "text/event-stream" })
      .end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
    this.waiting.delete(first);
  }
}

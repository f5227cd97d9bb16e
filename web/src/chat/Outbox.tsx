import { useMutation } from "@tanstack/react-query";
import { Clock } from "lucide-react";
import type { ReactNode } from "react";
import { steer } from "../api/actions";
import { useScope } from "../api/queries";
import { isPrompt, textOf, type Thread } from "../api/thread";
import { useKept } from "../lib/kept";
import { Failure } from "../ui/common";
import { enqueue, restoreDraft, takeQueued, whileSending } from "./draft";

/** The messages that a run has accepted, and how many prompts the conversation had before them. */
interface Steered {
  run: string;
  prompts: number;
  texts: string[];
}

/** The messages that the model has not had yet. */
export function Outbox({ thread, queued }: { thread: Thread; queued: string | undefined }): ReactNode {
  const scope = useScope();
  const { run, interrupt, inbox, messages } = thread;
  const [steered, setSteered] = useKept<Steered>("steered");
  const prompts = messages.filter(isPrompt).length;
  // A snapshot lists them, but none is sent during a run.
  const stored = inbox
    .filter(({ id }) => !messages.some((message) => message.id === id))
    .map((message) => textOf(message));
  const accepted = steered?.run === run ? steered.texts.slice(Math.max(0, prompts - steered.prompts)) : stored;
  const steering = useMutation({
    async mutationFn() {
      const text = takeQueued(scope.thread); // otherwise the end of the run could send it a second time
      const sending = steer(scope, text).then(() => setSteered({ run, prompts, texts: [...accepted, text] }));
      await whileSending(scope.thread, text, sending, (error) => {
        enqueue(scope.thread, text);
        throw error;
      });
    },
  });
  return (
    <>
      {accepted.map((text, i) => (
        <Waiting key={i} text={text} status="The model gets it at its next step" />
      ))}
      {queued && (
        <Waiting text={queued} status={run || interrupt ? "Sends when the run ends" : "Not sent"}>
          {run && (
            <button className="link" title="The model gets it at its next step" onClick={() => steering.mutate()}>
              Send now
            </button>
          )}
          <button className="link" onClick={() => restoreDraft(scope.thread, takeQueued(scope.thread))}>
            Take back
          </button>
        </Waiting>
      )}
      {queued && run && <Failure error={steering.error} />}
    </>
  );
}

function Waiting({ text, status, children }: { text: string; status: string; children?: ReactNode }): ReactNode {
  return (
    <div className="queued" role="status">
      <Clock />
      <span className="clip">{text}</span>
      <span className="aside">{status}</span>
      {children}
    </div>
  );
}

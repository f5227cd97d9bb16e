import { ArrowUp, Clock, Square } from "lucide-react";
import { useEffect, useRef, type ReactNode } from "react";
import { useScope } from "../api/queries";
import { useKept } from "../lib/kept";
import { IconButton } from "../ui/common";
import { useOutbox } from "./draft";

interface Props {
  disabled: boolean;
  busy: boolean;
  paused: boolean;
  /** The caller shows the error. */
  send: (text: string) => Promise<void>;
  /** Set while there is a run to stop. */
  stop?: () => void;
}

const withdraws = "Sending a message withdraws the request";

export function Composer({ disabled, busy, paused, send, stop }: Props): ReactNode {
  const { agent, thread } = useScope();
  const [text = "", setText] = useKept<string>("draft");
  // A queued message waits through a pause: it would withdraw a request that the user had not seen when writing it.
  const outbox = useOutbox(!busy && !paused && !disabled, send);
  const input = useRef<HTMLTextAreaElement>(null);

  // Take focus in a new thread, or when nothing else has it. Skip touch screens, where focus opens the keyboard.
  useEffect(() => {
    const wanted = !thread || document.activeElement?.matches("body, main");
    if (wanted && !matchMedia("(pointer: coarse)").matches) input.current?.focus();
  }, [thread, paused, disabled]);

  function submit(): void {
    if (!text.trim()) return;
    setText(undefined);
    if (busy) outbox.enqueue(text);
    else outbox.sendNow(text);
  }

  return (
    <>
      {outbox.queued && (
        <div className="queued" role="status">
          <Clock />
          <span className="clip">{outbox.queued}</span>
          <span className="aside">{busy || paused ? "Sends when the run ends" : "Not sent"}</span>
          <button className="link" onClick={outbox.takeBack}>
            Take back
          </button>
        </div>
      )}
      {paused && text && (
        <p className="withdraws" role="status">
          {withdraws}.
        </p>
      )}
      <div className="composer">
        <textarea
          ref={input}
          aria-label="Message"
          disabled={disabled}
          rows={1}
          placeholder={paused ? withdraws : `Ask ${agent}`}
          value={text}
          onChange={(event) => setText(event.target.value || undefined)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
            event.preventDefault();
            submit();
          }}
        />
        {stop && <IconButton icon={Square} label="Stop" className="stop" onClick={stop} />}
        {(!stop || text) && (
          <IconButton icon={ArrowUp} label="Send" className="primary" disabled={disabled || !text.trim()} onClick={submit} />
        )}
      </div>
    </>
  );
}

import { ArrowUp, Square } from "lucide-react";
import { useEffect, useRef, type ReactNode } from "react";
import { useScope } from "../api/queries";
import type { Thread } from "../api/thread";
import { useKept } from "../lib/kept";
import { IconButton } from "../ui/common";
import { useCommandMenu } from "./CommandMenu";
import { enqueue, useOutbox } from "./draft";
import { Outbox } from "./Outbox";

interface Props {
  thread: Thread | undefined;
  disabled: boolean;
  busy: boolean;
  paused: boolean;
  /** The caller shows the error. */
  send: (text: string) => Promise<void>;
  /** Set while there is a run to stop. */
  stop?: () => void;
}

const withdraws = "Sending a message withdraws the request";

export function Composer({ thread: followed, disabled, busy, paused, send, stop }: Props): ReactNode {
  const { agent, thread } = useScope();
  const [text = "", setText] = useKept<string>("draft");
  // A queued message waits through a pause: it would withdraw a request that the user had not seen when writing it.
  const outbox = useOutbox(!busy && !paused && !disabled, send);
  const commands = useCommandMenu(text, setText);
  const input = useRef<HTMLTextAreaElement>(null);

  // Take focus in a new thread, or when nothing else has it. Skip touch screens, where focus opens the keyboard.
  useEffect(() => {
    const wanted = !thread || document.activeElement?.matches("body, main");
    if (wanted && !matchMedia("(pointer: coarse)").matches) input.current?.focus();
  }, [thread, paused, disabled]);

  function submit(): void {
    if (!text.trim()) return;
    setText(undefined);
    if (busy) enqueue(thread, text);
    else outbox.sendNow(text);
  }

  return (
    <>
      {followed && <Outbox thread={followed} queued={outbox.queued} />}
      {paused && text && (
        <p className="withdraws" role="status">
          {withdraws}.
        </p>
      )}
      <div className="composer">
        {commands.menu}
        <textarea
          {...commands.attributes}
          ref={input}
          aria-label="Message"
          disabled={disabled}
          rows={1}
          placeholder={paused ? withdraws : `Ask ${agent}`}
          value={text}
          onChange={(event) => setText(event.target.value || undefined)}
          onKeyDown={(event) => {
            if (event.nativeEvent.isComposing || commands.takeKey(event)) return;
            if (event.key !== "Enter" || event.shiftKey) return;
            event.preventDefault();
            submit();
          }}
        />
        {stop && <IconButton icon={Square} label="Stop" className="stop" onClick={stop} />}
        {(!stop || text) && (
          <IconButton
            icon={ArrowUp}
            label="Send"
            className="primary"
            disabled={disabled || !text.trim()}
            onClick={submit}
          />
        )}
      </div>
    </>
  );
}

import { ArrowUp, Square } from "lucide-react";
import { useEffect, useEffectEvent, useRef, useState, type ReactNode } from "react";
import { useScope } from "../api/queries";
import { IconButton } from "../ui/common";

interface Props {
  disabled: boolean;
  busy: boolean;
  paused: boolean;
  send: (text: string) => Promise<void>;
  /** Set while there is a run to stop. */
  stop?: () => void;
}

export function Composer({ disabled, busy, paused, send, stop }: Props): ReactNode {
  const { agent, thread } = useScope();
  const [text, setText] = useState("");
  /** The thread on which Enter was pressed during a run. */
  const [queuedFor, setQueuedFor] = useState<string>();
  const input = useRef<HTMLTextAreaElement>(null);

  // Take focus in a new thread, or when nothing else has it. Skip touch screens, where focus opens the keyboard.
  useEffect(() => {
    const wanted = !thread || document.activeElement === document.body;
    if (wanted && !matchMedia("(pointer: coarse)").matches) input.current?.focus();
  }, [thread, paused, disabled]);

  function submit(): void {
    if (!text.trim()) return;
    if (busy) {
      setQueuedFor(thread);
      return;
    }
    setText("");
    // The caller shows the error. Restore the text so that it is not lost.
    send(text).catch(() => setText((since) => text + since));
  }

  // If the run pauses, the queued message is not sent: it would withdraw a request that the user has not seen.
  const sendQueued = useEffectEvent(() => {
    setQueuedFor(undefined);
    if (queuedFor === thread && !paused) submit();
  });
  useEffect(() => {
    // eslint-disable-next-line react-hooks/set-state-in-effect -- the end of a run arrives only as a prop
    if (!busy) sendQueued();
  }, [busy]);

  return (
    <div className="composer">
      <textarea
        ref={input}
        aria-label="Message"
        disabled={disabled}
        rows={1}
        placeholder={paused ? "Sending a message withdraws the request" : `Ask ${agent}`}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
          event.preventDefault();
          submit();
        }}
      />
      {queuedFor === thread && (
        <span className="aside" role="status">
          Sends when the run ends
        </span>
      )}
      {stop ? (
        <IconButton icon={Square} label="Stop" className="stop" onClick={stop} />
      ) : (
        <IconButton
          icon={ArrowUp}
          label="Send"
          className="primary"
          disabled={disabled || busy || !text.trim()}
          onClick={submit}
        />
      )}
    </div>
  );
}

import { ArrowUp, Square } from "lucide-react";
import { useEffect, useEffectEvent, useRef, useState, type ReactNode } from "react";
import { useScope } from "../api/queries";
import { IconButton } from "../ui/parts";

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
  const [heldFor, hold] = useState<string>();
  const input = useRef<HTMLTextAreaElement>(null);

  // Focus comes here for a new thread, and when what had it is gone. On a phone that would raise the keyboard.
  useEffect(() => {
    const wanted = !thread || document.activeElement === document.body;
    if (wanted && !matchMedia("(pointer: coarse)").matches) input.current?.focus();
  }, [thread, paused, disabled]);

  function submit(): void {
    if (!text.trim()) return;
    if (busy) {
      hold(thread);
      return;
    }
    setText("");
    // The caller shows why it failed. The words come back, so that nothing is lost.
    send(text).catch(() => setText((since) => text + since));
  }

  // Held words stay unsent if the run pauses, since they would withdraw a request that nobody has seen.
  const release = useEffectEvent(() => {
    hold(undefined);
    if (heldFor === thread && !paused) submit();
  });
  useEffect(() => {
    // eslint-disable-next-line react-hooks/set-state-in-effect -- the end of a run arrives only as a prop
    if (!busy) release();
  }, [busy]);

  return (
    <div className="composer">
      <textarea
        ref={input}
        aria-label="Message"
        disabled={disabled}
        rows={1}
        placeholder={paused ? "Writing here withdraws the request" : `Ask ${agent}`}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
          event.preventDefault();
          submit();
        }}
      />
      {heldFor === thread && (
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

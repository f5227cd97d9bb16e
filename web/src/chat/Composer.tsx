import { ArrowUp, Square } from "lucide-react";
import { useEffect, useRef, useState, type ReactNode } from "react";
import { useScope } from "../api/queries";
import { IconButton } from "../ui/parts";

interface Props {
  placeholder: string;
  busy: boolean;
  send: (text: string) => Promise<void>;
  /** Set while there is a run to stop. */
  stop?: () => void;
}

export function Composer({ placeholder, busy, send, stop }: Props): ReactNode {
  const [text, setText] = useState("");
  const input = useRef<HTMLTextAreaElement>(null);
  const isNew = useScope().thread === "";
  useEffect(() => {
    if (isNew) input.current?.focus();
  }, [isNew]);

  const ready = !busy && text.trim() !== "";
  function submit(): void {
    if (!ready) return;
    setText("");
    // The caller shows why it failed. The words come back, so that nothing is lost.
    send(text).catch(() => setText((since) => text + since));
  }

  return (
    <div className="composer">
      <textarea
        ref={input}
        aria-label="Message"
        rows={1}
        autoFocus={matchMedia("(pointer: fine)").matches}
        placeholder={placeholder}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
          event.preventDefault();
          submit();
        }}
      />
      {stop ? (
        <IconButton icon={Square} label="Stop" className="stop" onClick={stop} />
      ) : (
        <IconButton icon={ArrowUp} label="Send" className="primary" disabled={!ready} onClick={submit} />
      )}
    </div>
  );
}

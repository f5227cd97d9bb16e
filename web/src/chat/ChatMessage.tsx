import { memo, type ReactNode } from "react";
import { textOf, type Draft } from "../api/thread";
import type { Message } from "../api/types";
import { Markdown } from "../ui/Markdown";
import { Text } from "../ui/Text";
import { Disclosure } from "./Disclosure";

const stopLabels = {
  length: "The reply reached the model's limit.",
  refusal: "The model declined to continue.",
  cancelled: "Stopped.",
};

export function draftMessage({ id, text, reasoning }: Draft): Message {
  return {
    id,
    role: "assistant",
    calls: [], // a reply that is still arriving may turn out to have some
    parts: [
      { kind: "reasoning", text: reasoning },
      { kind: "text", text },
    ],
  };
}

export function Images({ message }: { message: Message }): ReactNode {
  return message.parts?.map(
    ({ kind, media_type: type = "", data = "" }, i) =>
      kind === "image" && (
        <img key={i} className="attachment" alt="An attachment" src={`data:${type};base64,${data}`} />
      ),
  );
}

/** A user's prompt, a model's reply, or a note from Paddock to the model. */
export const ChatMessage = memo(function ChatMessage({ message }: { message: Message }): ReactNode {
  const text = textOf(message);
  if (message.role === "user") {
    return message.id.startsWith("note-") ? (
      <p className="note">
        <strong>Paddock told the model:</strong> <Text>{text}</Text>
      </p>
    ) : (
      <div className="prompt">
        <p dir="auto">{text}</p>
        <Images message={message} />
      </div>
    );
  }
  const reasoning = textOf(message, "reasoning");
  const isEmpty = !text.trim() && !message.stop && !message.calls;
  if (!text && !reasoning && !message.stop && !isEmpty) return null;
  return (
    <div className="reply">
      {reasoning && (
        <Disclosure id={message.id} className="reasoning" summary="Reasoning">
          <Markdown>{reasoning}</Markdown>
        </Disclosure>
      )}
      <Markdown>{text}</Markdown>
      {isEmpty && <p className="aside">The model ended its turn without a reply.</p>}
      {message.stop && <p className="aside">{stopLabels[message.stop]}</p>}
    </div>
  );
});

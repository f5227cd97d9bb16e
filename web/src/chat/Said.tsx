import { memo, type ReactNode } from "react";
import { textOf, type Draft } from "../api/thread";
import type { Message } from "../api/types";
import { Markdown } from "../ui/Markdown";
import { Text } from "../ui/Text";
import { Fold } from "./Fold";

const stopWords = {
  length: "The reply reached the model's limit.",
  refusal: "The model declined to go on.",
  cancelled: "Stopped.",
};

export function draftMessage({ id, text, reasoning }: Draft): Message {
  return {
    id,
    role: "assistant",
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

/** The words of a person, of the model, or of Paddock to the model. */
export const Said = memo(function Said({ message }: { message: Message }): ReactNode {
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
  if (!text && !reasoning && !message.stop) return null;
  return (
    <div className="reply">
      {reasoning && (
        <Fold id={message.id} className="reasoning" summary="Reasoning">
          <Markdown>{reasoning}</Markdown>
        </Fold>
      )}
      <Markdown>{text}</Markdown>
      {message.stop && <p className="aside">{stopWords[message.stop]}</p>}
    </div>
  );
});

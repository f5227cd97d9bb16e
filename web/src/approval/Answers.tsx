import { ArrowRight } from "lucide-react";
import type { ReactNode } from "react";
import { Text } from "../ui/Text";
import type { RequestProps } from "./Choices";

/** The ways to answer the agent's question: one of its options, the user's own words, or not at all. */
export function Answers({ action, notes: { message = "" }, note, choose }: RequestProps): ReactNode {
  if (!action.allowed.includes("respond")) return null;
  function pick(option: string): void {
    note({ message: option });
    choose("respond");
  }
  return (
    <>
      {action.options && (
        <div className="answers" role="group" aria-label="Suggested answers">
          {action.options.map((option, i) => (
            <button key={i} className="suggestion" onClick={() => pick(option)}>
              <span>
                <Text>{option}</Text>
              </span>
              <ArrowRight />
            </button>
          ))}
        </div>
      )}
      <form
        className="choices"
        onSubmit={(event) => {
          event.preventDefault();
          choose("respond");
        }}
      >
        <input
          aria-label="Your answer"
          placeholder="Your answer"
          value={message}
          onChange={(event) => note({ message: event.target.value })}
        />
        <button type="button" onClick={() => choose("reject")}>
          Decline
        </button>
        <button className="primary" disabled={!message.trim()}>
          Answer
        </button>
      </form>
    </>
  );
}

import { X } from "lucide-react";
import { useEffect, type ReactNode } from "react";
import { useKept, useKeptIds } from "../lib/kept";
import { IconButton, Notice } from "../ui/common";
import { messageOf, parseArgs, type Notes, type ReviewState } from "./review";

function typedIn(notes: Notes = {}): string[] {
  const args = parseArgs(notes.args ?? "");
  const fields = Object.entries(args ?? {}).map(
    ([name, v]) => `${name}: ${typeof v === "string" ? v : JSON.stringify(v)}`,
  );
  return [messageOf(notes), args ? fields.join("\n") : (notes.args ?? "")];
}

/** Shows what the user had typed for requests that were answered elsewhere, withdrawn, or left to expire. */
export function Overtaken({ waiting }: { waiting?: string }): ReactNode {
  return useKeptIds("review").map((id) => id !== waiting && <Typed key={id} id={id} />);
}

function Typed({ id }: { id: string }): ReactNode {
  const [review, setReview] = useKept<ReviewState>("review", id);
  const typed = Object.values(review?.byCall ?? {})
    .flatMap(typedIn)
    .filter(Boolean)
    .join("\n\n");
  const sent = review?.sent;
  const matters = !sent && (typed !== "" || review?.refused);
  // An unsent review stays: this tab may be behind, as a hidden one is, while another tab works on the request.
  useEffect(() => {
    if (sent) setReview(undefined);
  }, [sent, setReview]);
  return (
    matters && (
      <Notice tone="ask" action={<IconButton icon={X} label="Dismiss" onClick={() => setReview(undefined)} />}>
        {`A request stopped waiting before your decision was sent.${typed && ` You had typed:\n${typed}`}`}
      </Notice>
    )
  );
}

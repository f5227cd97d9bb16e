import { Bot, Layers, Redo2, Undo2, User } from "lucide-react";
import type { ReactNode } from "react";
import type { TimelineStep } from "../api/types";
import { plural } from "../lib/format";
import { linkTo } from "../lib/location";
import { Badge, IconButton } from "../ui/common";
import { Line } from "../ui/Text";
import { countOf, type UndoState } from "./Undo";

/** Names a step in the address. A turn's set changes with each write, but its number does not. */
export const keyOf = ({ turn, set }: TimelineStep): string => (turn ? String(turn) : set);

interface Props {
  steps: TimelineStep[];
  chosen: TimelineStep | undefined;
  undo: UndoState;
  more: (() => void) | undefined;
}

/** The thread's turns and saves, the newest first. */
export function Timeline({ steps, chosen, undo, more }: Props): ReactNode {
  return (
    <ol className="turns" aria-label="Timeline">
      <li>
        <a className="row" aria-current={!chosen} {...linkTo({ turn: "", change: "" })}>
          <Layers /> <strong>All changes</strong>
        </a>
      </li>
      {steps.map((step) => (
        <Step key={keyOf(step)} step={step} chosen={step === chosen} undo={undo} />
      ))}
      {more && (
        <li>
          <button className="link" onClick={more}>
            Earlier turns
          </button>
        </li>
      )}
    </ol>
  );
}

function Step({ step, chosen, undo }: { step: TimelineStep; chosen: boolean; undo: UndoState }): ReactNode {
  const { turn, set, saved, undone, time, git } = step;
  const files = countOf(step);
  const name = turn ? `turn ${turn}` : "the rewound turn";
  return (
    <li>
      <a className={undone ? "row gone" : "row"} aria-current={chosen} {...linkTo({ turn: keyOf(step), change: "" })}>
        {saved ? <User /> : <Bot />}
        <strong>{saved ? "Saved" : turn ? `Turn ${turn}` : "A rewound turn"}</strong>
        <span className="name clip">
          <Line>{saved ? step.paths.join(", ") : step.prompt.replace(/\s+/g, " ")}</Line>
        </span>
        {undone && <Badge tone="quiet">undone</Badge>}
        {!saved && <span className="aside">{files === 0 && git?.length ? "git" : plural(files, "file")}</span>}
        {time && (
          <time className="aside" dateTime={time} title={new Date(time).toLocaleString()}>
            {new Date(time).toLocaleTimeString("en-GB", { timeStyle: "short" })}
          </time>
        )}
      </a>
      {!saved && !undone && (
        <IconButton
          icon={Undo2}
          label={`Undo ${name}`}
          disabled={undo.disabled}
          onClick={({ detail: clicks }) => clicks < 2 && undo.ask(step)}
        />
      )}
      {undone && step.redoable && (
        <IconButton
          icon={Redo2}
          label={`Redo ${name}`}
          disabled={undo.disabled}
          onClick={({ detail: clicks }) => clicks < 2 && undo.reversal.mutate({ action: "redo", set })}
        />
      )}
    </li>
  );
}

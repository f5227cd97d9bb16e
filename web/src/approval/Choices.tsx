import { Check } from "lucide-react";
import type { ReactNode } from "react";
import type { Action } from "../api/types";
import { plural } from "../lib/format";
import { Line } from "../ui/Text";
import { decisionOf, isEdited, type Choice, type Notes } from "./review";

export interface RequestProps {
  action: Action;
  notes: Notes;
  note: (change: Partial<Notes>) => void;
  choose: (choice: Choice) => void;
}

export function Choices({ action, notes, note, choose }: RequestProps): ReactNode {
  const may = new Set(action.allowed);
  const editing = notes.args !== undefined;
  const edited = isEdited(action, notes);
  const purpose = may.has("respond") ? "Reason or response" : "Reason";
  const comments = notes.comments?.filter(({ text }) => text.trim()).length ?? 0;
  const typed = [notes.message?.trim() && "reason", comments > 0 && plural(comments, "comment")].filter(Boolean);
  const making = (choice: Choice) => ({ disabled: !decisionOf(action, notes, choice), onClick: () => choose(choice) });
  return (
    <>
      {action.grant && !edited && (
        <label className="check">
          <input
            type="checkbox"
            checked={notes.remember ?? false}
            onChange={(event) => note({ remember: event.target.checked })}
          />
          <span>
            For the rest of this thread, allow <Line>{action.grant}</Line>
          </span>
        </label>
      )}
      {typed.length > 0 && (
        <p className="aside" role="status">
          A rejection sends your {typed.join(" and ")} to the model. An approval does not.
        </p>
      )}
      <div className="choices">
        {(may.has("reject") || may.has("respond")) && (
          <input
            aria-label={purpose}
            placeholder={purpose}
            value={notes.message ?? ""}
            onChange={(event) => note({ message: event.target.value })}
          />
        )}
        {may.has("respond") && (
          <button title="Send the model your response instead of the tool's result" {...making("respond")}>
            Respond
          </button>
        )}
        {may.has("edit") && (
          <button onClick={() => note({ args: editing ? undefined : action.args })}>
            {edited ? "Discard edits" : editing ? "Cancel" : "Edit first"}
          </button>
        )}
        {may.has("reject") && (
          <button className="danger" {...making("reject")}>
            Reject
          </button>
        )}
        {(may.has("approve") || editing) && (
          <button className="primary" {...making("approve")}>
            <Check /> {edited ? "Approve with edits" : "Approve"}
          </button>
        )}
      </div>
    </>
  );
}

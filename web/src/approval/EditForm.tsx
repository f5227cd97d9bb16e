import { Check } from "lucide-react";
import { useState, type ReactNode } from "react";
import type { Action, Args } from "../api/types";
import type { Decision } from "../api/actions";
import { extensionOf } from "../lib/format";
import { Editor } from "../ui/Editor";
import { Line, plain } from "../ui/Text";

interface Props {
  action: Action;
  decide: (decision: Decision) => void;
  cancel: () => void;
}

/** Orders the arguments for reading: the path, the old text, then the rest. */
const rank = (name: string): number => (name === "file_path" ? 0 : name === "old_string" ? 1 : 2);

function isObject(json: string): boolean {
  try {
    return json.trimStart().startsWith("{") && Boolean(JSON.parse(json));
  } catch {
    return false;
  }
}

/** Edits a call's arguments: one by one if all are text, and otherwise as JSON. */
export function EditForm({ action, decide, cancel }: Props): ReactNode {
  const [json, setJSON] = useState(action.args);
  const original = JSON.parse(action.args) as Args;
  const texts = Object.entries(original).filter((field): field is [string, string] => typeof field[1] === "string");
  const allText = texts.length > 0 && texts.length === Object.keys(original).length;
  const language = typeof original.file_path === "string" ? extensionOf(original.file_path) : "";
  const valid = isObject(json);

  const setField = (name: string, value: string): void =>
    setJSON((current) => JSON.stringify({ ...(JSON.parse(current) as Args), [name]: value }));

  return (
    <>
      <div className="request-details fields">
        {allText ? (
          texts
            .sort(([a], [b]) => rank(a) - rank(b))
            .map(([name, value], i) => (
              <div key={name} className="field">
                <span>
                  <Line>{name}</Line>
                </span>
                <Editor
                  label={plain(name)}
                  initial={value}
                  language={name === "command" ? "sh" : language}
                  autoFocus={i === texts.length - 1}
                  onChange={(text) => setField(name, text)}
                />
              </div>
            ))
        ) : (
          <Editor label="Arguments" initial={action.args} language="json" autoFocus onChange={setJSON} />
        )}
      </div>
      <div className="choices">
        <span className="aside" role="status">
          {valid ? "The edited call is checked against the rules again." : "The arguments must be a JSON object."}
        </span>
        <button onClick={cancel}>Cancel</button>
        <button
          className="primary"
          disabled={!valid}
          onClick={() => decide({ type: "edit", edited: { name: action.tool, args: json } })}
        >
          <Check /> Approve with edits
        </button>
      </div>
    </>
  );
}

import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useState, type ReactNode } from "react";
import { post, read, route } from "../api/client";
import { useScope } from "../api/queries";
import type { Action, Args, EditPreview } from "../api/types";
import { extensionOf } from "../lib/format";
import { Await, Notice } from "../ui/common";
import { Editor } from "../ui/Editor";
import { Line, plain } from "../ui/Text";
import { DiffText } from "../workspace/Diff";
import { parseArgs, problemOf } from "./review";

/** Orders the arguments for reading: the path, the old text, then the rest. */
const rank = (name: string): number => (name === "file_path" ? 0 : name === "old_string" ? 1 : 2);

/** Edits a call's arguments: one by one if all are text or flags, and otherwise as JSON. */
export function EditForm({
  action,
  json,
  change,
}: {
  action: Action;
  json: string;
  change: (json: string) => void;
}): ReactNode {
  const original = JSON.parse(action.args) as Args;
  const names = Object.keys(original).sort((a, b) => rank(a) - rank(b));
  const simple = names.length > 0 && names.every((name) => ["string", "boolean"].includes(typeof original[name]));
  const args = parseArgs(json) ?? {};
  const problem = problemOf(json);
  const language = typeof original.file_path === "string" ? extensionOf(original.file_path) : "";

  function field(name: string): ReactNode {
    const value = args[name];
    const set = (to: unknown): void => {
      const edited = { ...args, [name]: to };
      change(names.every((name) => edited[name] === original[name]) ? action.args : JSON.stringify(edited));
    };
    const label = plain(name);
    if (typeof value !== "string") {
      return (
        <input
          type="checkbox"
          aria-label={label}
          checked={value === true}
          onChange={(event) => set(event.target.checked)}
        />
      );
    }
    if (name === "file_path") {
      return (
        <input aria-label={label} spellCheck={false} value={value} onChange={(event) => set(event.target.value)} />
      );
    }
    return (
      <Editor
        label={label}
        initial={value}
        language={name === "command" ? "sh" : language}
        autoFocus={name === names.at(-1)}
        onChange={set}
      />
    );
  }

  return (
    <div className="request-details fields">
      {simple ? (
        names.map((name) => (
          <div key={name} className="field">
            <span>
              <Line>{name}</Line>
            </span>
            {field(name)}
          </div>
        ))
      ) : (
        <Editor label="Arguments" initial={json} language="json" autoFocus onChange={change} />
      )}
      {problem && <Notice tone="bad">{problem}</Notice>}
      {!problem && ["write_file", "edit_file"].includes(action.tool) && <Preview json={json} />}
      <p className="aside">The edited call is checked against the rules again.</p>
    </div>
  );
}

/** The diff of the edited call against its target as that is now. */
function Preview({ json }: { json: string }): ReactNode {
  const scope = useScope();
  const [settled, setSettled] = useState(json);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(json), 200);
    return () => clearTimeout(timer);
  }, [json]);
  const { file_path: target } = parseArgs(settled) ?? {};
  const path = typeof target === "string" ? target : "";
  const query = useQuery({
    queryKey: ["scoped", "preview", scope, path, settled],
    queryFn: async () => read<EditPreview>(await post(route("preview", { ...scope, path }), settled)),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  return (
    <Await query={query}>
      {({ diff, verdict }) =>
        verdict.mode === "deny" ? (
          <Notice tone="bad">{`This write would be denied by ${verdict.rule}.`}</Notice>
        ) : (
          <DiffText diff={diff} path={path} />
        )
      }
    </Await>
  );
}

import { useId, useState, type ReactNode } from "react";
import type { Change } from "../api/types";
import { parentOf } from "../lib/format";
import { Effect } from "../ui/parts";
import { Line, plain } from "../ui/Text";
import { Windowed } from "../ui/Windowed";
import { Diff } from "./Diff";
import { indexAfterKey } from "./keys";

const trimmed = new WeakMap<Change[], Change[]>();

/** Leaves out the folders that come or go along with what is in them. */
export function withoutImpliedFolders(changes: Change[]): Change[] {
  let kept = trimmed.get(changes);
  if (!kept) {
    const parents = new Set(changes.map((change) => parentOf(change.path)));
    kept = changes.filter(({ kind, effect, path }) => kind !== "dir" || effect === "modified" || !parents.has(path));
    trimmed.set(changes, kept);
  }
  return kept;
}

/** A set's paths, and the diff of the chosen one. */
export function ChangeBrowser({ changes, set }: { changes: Change[]; set: string }): ReactNode {
  const id = useId();
  const [chosenPath, choose] = useState("");
  const listed = withoutImpliedFolders(changes);
  const index = Math.max(
    0,
    listed.findIndex((change) => change.path === chosenPath),
  );
  const chosen = listed[index];
  return (
    <div className="change-browser">
      <Windowed
        className="change-list"
        role="listbox"
        aria-label="Changed files"
        aria-activedescendant={`${id}-${index}`}
        items={listed}
        rowHeight={28}
        reveal={index}
        onKeyDown={(event) => choose(listed[indexAfterKey(event, index, listed.length)]?.path ?? "")}
      >
        {({ path, kind, effect }, i) => (
          <div
            id={`${id}-${i}`}
            className="row"
            role="option"
            aria-selected={i === index}
            aria-posinset={i + 1}
            aria-setsize={listed.length}
            title={plain(path)}
            onClick={() => choose(path)}
          >
            <Effect effect={effect} />
            <code>
              <Line>{kind === "dir" ? `${path}/` : path}</Line>
            </code>
          </div>
        )}
      </Windowed>
      {chosen && <Diff set={set} path={chosen.path} />}
    </div>
  );
}

import { useId, useState, type ReactNode } from "react";
import type { Change } from "../api/types";
import { Effect } from "../ui/common";
import { Line, plain } from "../ui/Text";
import { VirtualList } from "../ui/VirtualList";
import { Diff } from "./Diff";
import { indexAfterKey } from "./keys";

/** Lists the paths of a change set, and shows the diff of the selected path. */
export function ChangeBrowser({
  changes,
  set,
  first = "",
}: {
  changes: Change[];
  set: string;
  first?: string;
}): ReactNode {
  const id = useId();
  const [chosenPath, choose] = useState(first);

  const index = Math.max(
    0,
    changes.findIndex((change) => change.path === chosenPath),
  );
  const chosen = changes[index];
  return (
    <div className="change-browser">
      <VirtualList
        className="change-list"
        role="listbox"
        aria-label="Changed files"
        aria-activedescendant={`${id}-${index}`}
        items={changes}
        rowHeight={28}
        reveal={index}
        onKeyDown={(event) => choose(changes[indexAfterKey(event, index, changes.length)]?.path ?? "")}
      >
        {({ path, kind, effect }, i) => (
          <div
            id={`${id}-${i}`}
            className="row"
            role="option"
            aria-selected={i === index}
            aria-posinset={i + 1}
            aria-setsize={changes.length}
            title={plain(path)}
            onClick={() => choose(path)}
          >
            <Effect effect={effect} />
            <code>
              <Line>{kind === "dir" ? `${path}/` : path}</Line>
            </code>
          </div>
        )}
      </VirtualList>
      {chosen && <Diff set={set} path={chosen.path} />}
    </div>
  );
}

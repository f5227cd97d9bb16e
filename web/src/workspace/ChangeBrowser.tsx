import { useQuery } from "@tanstack/react-query";
import { Check, MessageSquare } from "lucide-react";
import { use, useId, useMemo, useState, type ReactNode } from "react";
import { scoped, useScope } from "../api/queries";
import type { Change, Diffstat } from "../api/types";
import { countEffects } from "../lib/changes";
import { MarksContext } from "../lib/marks";
import { Effect, Loading } from "../ui/common";
import { Line, plain } from "../ui/Text";
import { VirtualList } from "../ui/VirtualList";
import { Diff } from "./Diff";
import { indexAfterKey } from "./keys";

interface Props {
  changes: Change[];
  set: string;
  /** The path to show first. With `onChoose`, the caller keeps the choice, and this is always the path shown. */
  first?: string;
  onChoose?: (path: string) => void;
}

const noStat: Diffstat = { renames: {}, lines: {} };

/** Lists the files of a change set, and shows the diff of the selected one. */
export function ChangeBrowser({ changes: all, set, first = "", onChoose }: Props): ReactNode {
  const id = useId();
  const marks = use(MarksContext);
  const [ownChoice, setOwnChoice] = useState(first);
  const [path, choose] = onChoose ? [first, onChoose] : [ownChoice, setOwnChoice];
  const stat = useQuery(scoped<Diffstat>(useScope(), "diffstat", { set }));
  const { renames, lines } = stat.data ?? noStat;
  const changes = useMemo(() => {
    const moved = new Set(Object.values(renames));
    return all.filter((change) => !moved.has(change.path));
  }, [all, renames]);

  const index = Math.max(
    0,
    changes.findIndex((change) => change.path === path || renames[change.path] === path),
  );
  const chosen = changes[index];
  const viewed = new Set(marks?.viewed);
  const renamed = changes.filter((change) => renames[change.path]).length;
  const effects = countEffects(changes.filter((change) => !renames[change.path]));

  function toggleViewed({ path }: Change): void {
    marks?.mark({ viewed: viewed.has(path) ? marks.viewed.filter((other) => other !== path) : [...viewed, path] });
  }

  function row({ path, kind, effect }: Change, i: number): ReactNode {
    const [from, counts] = [renames[path], lines[path]];
    return (
      <div
        id={`${id}-${i}`}
        className="row"
        role="option"
        aria-selected={i === index}
        aria-posinset={i + 1}
        aria-setsize={changes.length}
        title={plain(from ? `${from} → ${path}` : path)}
        onClick={() => choose(path)}
      >
        <Effect effect={from ? "renamed" : effect} />
        <code>
          <Line>{(from ? `${from} → ` : "") + path + (kind === "dir" ? "/" : "")}</Line>
        </code>
        {marks?.comments.some((comment) => comment.path === path) && (
          <MessageSquare role="img" aria-label="has comments" />
        )}
        {viewed.has(path) && <Check className="viewed" role="img" aria-label="viewed" />}
        {counts && (
          <span className="line-counts">
            <span className="added">+{counts.added}</span> <span className="deleted">−{counts.deleted}</span>
          </span>
        )}
      </div>
    );
  }

  // A rename merges two rows, which would move the others under the pointer. Only a short list waits for that.
  const has = (wanted: Change["effect"]): boolean => all.some(({ effect }) => effect === wanted);
  if (!stat.isFetched && all.length <= 100 && has("added") && has("deleted")) return <Loading />;

  return (
    <div className="change-browser">
      {marks && (
        <p className="change-summary">
          <span>{[effects, renamed > 0 && `${renamed.toLocaleString("en")} renamed`].filter(Boolean).join(", ")}</span>
          <span>
            {changes.filter((change) => viewed.has(change.path)).length} of {changes.length.toLocaleString("en")} viewed
          </span>
        </p>
      )}
      <VirtualList
        className="change-list"
        role="listbox"
        aria-label="Changed files"
        aria-activedescendant={`${id}-${index}`}
        items={changes}
        rowHeight={28}
        reveal={index}
        onKeyDown={(event) => {
          const next = changes[indexAfterKey(event, index, changes.length)];
          if (next && next !== chosen) choose(next.path);
          if (event.key !== " " || !chosen) return;
          event.preventDefault();
          toggleViewed(chosen);
        }}
      >
        {row}
      </VirtualList>
      {chosen && (
        <Diff set={set} path={chosen.path} from={renames[chosen.path]}>
          {marks && (
            <label className="check">
              <input type="checkbox" checked={viewed.has(chosen.path)} onChange={() => toggleViewed(chosen)} /> Viewed
            </label>
          )}
        </Diff>
      )}
    </div>
  );
}

import { MessageSquarePlus, X } from "lucide-react";
import { use, useState, type ReactNode } from "react";
import type { DiffLine } from "../lib/diff";
import { extensionOf } from "../lib/format";
import { isAt, MarksContext, type Place } from "../lib/marks";
import { Code } from "../ui/Code";
import { IconButton } from "../ui/common";
import { Text } from "../ui/Text";

interface Props {
  /** One line of a unified diff, or the two sides of a row. */
  lines: (DiffLine | undefined)[];
  path: string;
  commit: string | undefined;
  /** The diff's first line of code. */
  first: DiffLine | undefined;
}

const signs = { added: "+", deleted: "−", same: "", hunk: "", note: "" };

const nameOf = ({ deleted, line }: Place): string => `${deleted ? "deleted line" : "line"} ${line}`;

/** One row of a diff, and the comments on it. */
export function DiffLines({ lines, path, commit, first }: Props): ReactNode {
  const marks = use(MarksContext);
  const [opened, setOpened] = useState<Place>();
  const all = marks?.comments ?? [];
  const placeOf = (line: DiffLine): Place => ({
    path,
    commit,
    deleted: !line.after,
    line: line.after ?? line.before ?? 0,
  });
  const comments = all.filter((comment) => lines.some((line) => line && isAt(comment, placeOf(line))));
  const split = lines.length === 2 && lines.some((line) => line?.before ?? line?.after);

  function open(line: DiffLine): void {
    const place = placeOf(line);
    setOpened(place);
    if (all.some((comment) => isAt(comment, place))) return;
    marks?.mark({ comments: [...all, { ...place, code: line.text.slice(0, 200), text: "" }] });
  }

  return (
    <>
      <div className={split ? "diff-sides" : undefined}>
        {lines.slice(0, split ? 2 : 1).map((line, side) =>
          line ? (
            <div key={side} className={`diff-line ${line.kind}`}>
              {(!split || side === 0) && <span aria-hidden>{line.before}</span>}
              {(!split || side === 1) && <span aria-hidden>{line.after}</span>}
              <span className="sign">{signs[line.kind]}</span>
              <LineCode line={line} extension={extensionOf(path)} />
              {marks?.mayComment && placeOf(line).line > 0 && (
                <button
                  className="add-comment"
                  aria-label={`Comment on ${nameOf(placeOf(line))}`}
                  tabIndex={line === first ? 0 : -1}
                  onClick={() => open(line)}
                >
                  <MessageSquarePlus />
                </button>
              )}
            </div>
          ) : (
            <div key={side} />
          ),
        )}
      </div>
      {comments.map((comment) => (
        <div key={nameOf(comment)} className="comment">
          <textarea
            aria-label={`Your comment on ${nameOf(comment)}`}
            placeholder={`Tell the model about ${nameOf(comment)}`}
            rows={1}
            autoFocus={opened && isAt(opened, comment)}
            value={comment.text}
            onChange={({ target }) =>
              marks?.mark({ comments: all.with(all.indexOf(comment), { ...comment, text: target.value }) })
            }
          />
          <IconButton
            icon={X}
            label="Remove comment"
            onClick={() => marks?.mark({ comments: all.filter((other) => other !== comment) })}
          />
        </div>
      ))}
    </>
  );
}

/** Longer lines are not highlighted. */
const maxHighlightedLength = 500;

function LineCode({ line, extension }: { line: DiffLine; extension: string }): ReactNode {
  const { text, before, after, changed: [start, end] = [0, 0] } = line;
  const language = (before ?? after) && text.length <= maxHighlightedLength ? extension : "";
  return (
    <code>
      {start > 0 && <Code code={text} language={language} to={start} />}
      {end > start && (
        <mark>
          <Text>{text.slice(start, end)}</Text>
        </mark>
      )}
      <Code code={text} language={language} from={end} />
    </code>
  );
}

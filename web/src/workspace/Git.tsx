import { ChevronRight, GitBranch, GitCommitHorizontal } from "lucide-react";
import { useState, type ReactNode } from "react";
import type { GitChange, GitCommit, GitFile, GitRef } from "../api/types";
import { plural } from "../lib/format";
import { Badge, Effect } from "../ui/common";
import { Line } from "../ui/Text";
import { Diff } from "./Diff";

/** What a change set does to git repositories. `set` is as for Diff. Without it, no files are listed. */
export function Git({ changes = [], set }: { changes: GitChange[] | undefined; set?: string }): ReactNode {
  return changes.map((change) => <Repository key={change.repository} change={change} set={set} />);
}

function Repository({ change, set }: { change: GitChange; set?: string }): ReactNode {
  const { repository, refs = [], commits = [], dropped = [], staged = [], in_progress: unfinished } = change;
  return (
    <div className="git" role="group" aria-label="Git" tabIndex={0}>
      <p className="aside">
        Git, in <Line>{repository}</Line>
        {unfinished && <Badge tone="ask">Unfinished {unfinished}</Badge>}
      </p>
      {refs.map((ref) => (
        <p key={ref.name}>
          <GitBranch />
          <span>
            <Line>{describeMove(ref)}</Line>
          </span>
        </p>
      ))}
      <More count={change.more_refs} />
      {commits.map((commit) => (
        <div key={commit.hash}>
          <Commit
            commit={commit}
            badge={<Badge tone="good">{`${commit.restored ? "Restored" : "New"} ${kindOf(commit)}`}</Badge>}
          />
          {set !== undefined && <Files files={commit.files} more={commit.more_files} set={set} commit={commit.hash} />}
        </div>
      ))}
      <More count={change.more_commits} />
      {dropped.map((commit) => (
        <Commit key={commit.hash} commit={commit} badge={<Badge tone="bad">Dropped {kindOf(commit)}</Badge>} />
      ))}
      <More count={change.more_dropped} />
      {staged.length > 0 && (
        <div>
          <p>{plural(staged.length + (change.more_staged ?? 0), "file")} staged</p>
          {set !== undefined && <Files files={staged} more={change.more_staged} set={set} commit="index" />}
        </div>
      )}
      {refs.length + commits.length + dropped.length + staged.length === 0 && (
        <p>
          {change.index
            ? "The index changes, and nothing is left staged."
            : "Git's own records change, but no branch or commit."}
        </p>
      )}
    </div>
  );
}

const kindOf = (commit: GitCommit): string => (commit.stash ? "stash" : "commit");

/** Abbreviates a hash or the full name of a ref. */
const target = (to: string): string => (to.startsWith("refs/") ? to.replace(/^refs\/heads\//, "") : to.slice(0, 7));

function describeMove({ name, from = "", to = "" }: GitRef): string {
  const ref = name
    .replace(/^refs\/heads\//, "Branch ")
    .replace(/^refs\/tags\//, "Tag ")
    .replace(/^refs\/remotes\//, "Remote branch ")
    .replace(/^refs\/stash$/, "Stash");
  if (!from) return `${ref}: created at ${target(to)}`;
  return to ? `${ref}: ${target(from)} → ${target(to)}` : `${ref}: deleted, was ${target(from)}`;
}

function Commit({ commit: { hash, subject, author }, badge }: { commit: GitCommit; badge: ReactNode }): ReactNode {
  return (
    <p>
      <GitCommitHorizontal />
      <span>
        <code>{target(hash)}</code>{" "}
        <strong>
          <Line>{subject}</Line>
        </strong>{" "}
        <span className="aside">
          <Line>{author}</Line>
        </span>
      </span>
      {badge}
    </p>
  );
}

function More({ count = 0 }: { count: number | undefined }): ReactNode {
  return count > 0 && <p className="aside">and {count.toLocaleString("en")} more</p>;
}

interface Source {
  set: string;
  commit: string;
}

function Files({ files = [], more, ...source }: { files?: GitFile[]; more?: number } & Source): ReactNode {
  return (
    <div className="git-files">
      {files.map((file) => (
        <File key={file.path} file={file} {...source} />
      ))}
      <More count={more} />
    </div>
  );
}

/** In a pending set, a diff starts open if no diff of the working files shows the same change. */
function File({ file, ...source }: { file: GitFile } & Source): ReactNode {
  const { path, before, after, conflicted, unseen = false } = file;
  const [open, setOpen] = useState(unseen && source.set !== "");
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight className="chevron" />
        <Effect effect={before ? (after ? "modified" : "deleted") : "added"} />
        <code>
          <Line>{path}</Line>
        </code>
        {conflicted && <Badge tone="bad">Conflict</Badge>}
        {unseen && <Badge tone="ask">Differs from the working file</Badge>}
      </summary>
      {open && <Diff path={path} {...source} />}
    </details>
  );
}

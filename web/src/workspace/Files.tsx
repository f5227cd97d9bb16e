import { useQueries, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { FileSearch, FolderTree, RefreshCw, Search } from "lucide-react";
import { memo, useMemo, useState, type ReactNode } from "react";
import { fileOf, projectOf } from "../api/files";
import { changesOf, refreshFiles, useScope } from "../api/queries";
import type { Agent, Change, Interrupt } from "../api/types";
import { parentOf } from "../lib/format";
import { navigate, openFile, useViewState } from "../lib/location";
import { resolve } from "../lib/paths";
import { Empty, IconButton } from "../ui/common";
import { Line } from "../ui/Text";
import { useIsEdited, useUnsavedPaths } from "./edit";
import { marksOf } from "./rows";
import { Tree } from "./Tree";
import { Upload } from "./Upload";
import { Viewer } from "./Viewer";

interface Props {
  agent: Agent;
  maxUpload: number;
  changes: Change[] | undefined;
  interrupt: Interrupt | null | undefined;
  /** The file that the agent wrote last. It is shown until the user picks a file. */
  latest: string | undefined;
}

const dataOf = (results: UseQueryResult<Change[]>[]): Change[][] => results.map((result) => result.data ?? []);

/** A phone has no room for the tree beside a file when it is on its side, or needs its keyboard. */
const isCramped = (editing: boolean): boolean =>
  matchMedia("(height <= 500px)").matches || (editing && matchMedia("(width <= 500px)").matches);

/** A relative path starts at the project's folder, unless it starts with a mount's name. */
function pathOf(typed: string, agent: Agent): string {
  const isFull = typed.startsWith("/") || agent.mounts.some(({ path }) => `/${typed}/`.startsWith(`${path}/`));
  return resolve(isFull ? "/" : projectOf(agent), encodeURIComponent(typed)) ?? "/";
}

export const Files = memo(function Files({ agent, maxUpload, changes, interrupt, latest }: Props): ReactNode {
  const scope = useScope();
  const sets = useMemo(
    () => [...new Set(interrupt?.actions.flatMap((action) => action.changes?.id ?? []))],
    [interrupt],
  );
  const pending = useQueries({ queries: sets.map((set) => changesOf(scope, set)), combine: dataOf });
  const marks = useMemo(() => marksOf(changes ?? [], sets, pending), [changes, sets, pending]);
  const isFile = ({ kind }: Change): boolean => kind === "file";
  const fallback = changes?.find(({ path }) => path === latest) ?? changes?.find(isFile) ?? pending[0]?.find(isFile);
  const picked = useViewState().path;
  const path = picked || (fallback?.path ?? "");
  const file = useQuery(fileOf(scope, path));
  const isEdited = useIsEdited(path);
  const unsaved = useUnsavedPaths().filter((other) => other !== path);

  const [requests, setRequests] = useState(0);
  const request = `${requests} ${picked}`;
  // These choices last until the user asks for another path.
  const [movedTo, setMovedTo] = useState<{ folder: string; request: string }>();
  const [toggled, setToggled] = useState<{ shown: boolean; request: string }>();
  const treeShown = !path || (toggled?.request === request ? toggled.shown : !(picked && isCramped(isEdited)));
  const pickedFolder = file.data?.kind === "dir" ? path : picked ? parentOf(picked) : projectOf(agent);

  function open(path: string): void {
    setRequests(requests + 1);
    openFile(path);
  }

  return (
    <div className="files" data-tree={treeShown}>
      <div className="explorer">
        <form
          className="toolbar"
          onSubmit={(event) => {
            event.preventDefault();
            const typed = (new FormData(event.currentTarget).get("path") as string).trim();
            open(pathOf(typed, agent));
            event.currentTarget.reset();
          }}
        >
          <label className="search">
            <Search />
            <input
              name="path"
              type="search"
              required
              aria-label="Go to path"
              placeholder="Go to path"
              autoComplete="off"
            />
          </label>
          <IconButton icon={RefreshCw} label="Refresh files" onClick={() => void refreshFiles()} />
        </form>
        <Tree
          mounts={agent.mounts}
          marks={marks}
          selected={path}
          entry={file.data ?? undefined}
          request={request}
          onOpen={open}
          onFolder={(folder) => setMovedTo({ folder, request })}
        />
        {unsaved.length > 0 && (
          <nav className="unsaved" aria-label="Unsaved files">
            <span className="aside">Unsaved:</span>
            {unsaved.map((other) => (
              <button key={other} className="link" onClick={() => open(other)}>
                <Line>{other}</Line>
              </button>
            ))}
          </nav>
        )}
        <Upload folder={movedTo?.request === request ? movedTo.folder : pickedFolder} maxSize={maxUpload} />
      </div>
      {path ? (
        <Viewer
          key={path}
          path={path}
          query={file}
          mark={marks.byPath.get(path)}
          onUse={() => !picked && navigate({ path, pane: "workspace" }, "replace")}
        >
          <IconButton
            icon={FolderTree}
            label={treeShown ? "Hide the tree" : "Show the tree"}
            onClick={() => setToggled({ shown: !treeShown, request })}
          />
        </Viewer>
      ) : (
        <Empty icon={FileSearch} title="No file is open">
          Pick one from the tree. Files that the agent writes open here automatically.
        </Empty>
      )}
    </div>
  );
});

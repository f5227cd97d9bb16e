import { useMutation, useQueries, type UseQueryResult } from "@tanstack/react-query";
import { FileSearch, Search, Upload } from "lucide-react";
import { memo, useMemo, useRef, useState, type ReactNode } from "react";
import { inThread, save } from "../api/actions";
import { ApiError, queries } from "../api/client";
import { changesOf, scoped, useScope, type Scope } from "../api/queries";
import type { Agent, Change, FileContent, Interrupt } from "../api/types";
import { baseName, parentOf } from "../lib/format";
import { navigate, useViewState } from "../lib/location";
import { Empty, Failure } from "../ui/common";
import { plain } from "../ui/Text";
import { marksOf } from "./rows";
import { Tree } from "./Tree";
import { Viewer } from "./Viewer";

interface Props {
  agent: Agent;
  changes: Change[] | undefined;
  interrupt: Interrupt | null | undefined;
  /** The file that the agent wrote last. It is shown until the user picks a file. */
  latest: string | undefined;
}

const dataOf = (results: UseQueryResult<Change[]>[]): Change[][] => results.map((result) => result.data ?? []);

export const Files = memo(function Files({ agent, changes, interrupt, latest }: Props): ReactNode {
  const scope = useScope();
  const sets = useMemo(
    () => [...new Set(interrupt?.actions.flatMap((action) => action.changes?.id ?? []))],
    [interrupt],
  );
  const pending = useQueries({ queries: sets.map((set) => changesOf(scope, set)), combine: dataOf });
  const marks = useMemo(() => marksOf(changes ?? [], sets, pending), [changes, sets, pending]);
  const isFile = ({ kind }: Change): boolean => kind === "file";
  const fallback = changes?.find(({ path }) => path === latest) ?? changes?.find(isFile) ?? pending[0]?.find(isFile);
  const path = useViewState().path || (fallback?.path ?? "");
  const [activeFolder, setFolder] = useState<string>();
  const folder = activeFolder ?? parentOf(path);

  const picker = useRef<HTMLInputElement>(null);
  const upload = useMutation({
    mutationFn: (files: File[]) => inThread(scope, (scope) => uploadAll(scope, folder, files)),
  });

  return (
    <div className="files">
      <div className="explorer">
        <form
          className="toolbar"
          action={(form) => navigate({ path: `/${(form.get("path") as string).trim()}`.replace(/^\/+/, "/") })}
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
          <button
            type="button"
            title={`Upload to ${plain(folder)}`}
            disabled={upload.isPending}
            onClick={() => picker.current?.click()}
          >
            <Upload /> Upload
          </button>
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              upload.mutate([...(target.files ?? [])]);
              target.value = "";
            }}
          />
        </form>
        <Failure error={upload.error} />
        <Tree mounts={agent.mounts} marks={marks} selected={path} onFolder={setFolder} />
      </div>
      {path ? (
        <Viewer key={path} path={path} mark={marks.byPath.get(path)} />
      ) : (
        <Empty icon={FileSearch} title="No file is open">
          Pick one from the tree. Files that the agent writes open here automatically.
        </Empty>
      )}
    </div>
  );
});

async function uploadAll(scope: Scope, folder: string, files: File[]): Promise<void> {
  for (const file of files) {
    const path = `${folder === "/" ? "" : folder}/${baseName(file.name)}`;
    const existing = await queries.query(scoped<FileContent>(scope, "file", { path })).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
    });
    if (existing && !confirm(`Replace ${plain(path)}?`)) continue;
    await save(scope, path, file, existing?.sha256 ?? "");
    navigate({ path }, "replace");
  }
}

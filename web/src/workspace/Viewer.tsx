import { useMutation, type UseQueryResult } from "@tanstack/react-query";
import { Download, FilePlus, FileQuestion, Folder, History, Pencil } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";
import { download, route } from "../api/client";
import { decode } from "../api/files";
import { useOwned, useScope } from "../api/queries";
import type { FileContent } from "../api/types";
import { baseName, bytes, extensionOf } from "../lib/format";
import { navigate } from "../lib/location";
import { Editor } from "../ui/Editor";
import { Markdown } from "../ui/Markdown";
import { Await, Empty, Failure, IconButton } from "../ui/common";
import { Line, plain } from "../ui/Text";
import { Diff, ProposedDocument } from "./Diff";
import { startEdit, useIsEdited } from "./edit";
import { FileEditor } from "./FileEditor";
import type { Mark } from "./rows";

const imageTypes = new Map([
  ...["png", "jpeg", "gif", "webp", "avif", "bmp"].map((name) => [name, name] as const),
  ["jpg", "jpeg"],
  ["svg", "svg+xml"],
]);

type View = "Proposed" | "Preview" | "Source" | "Diff";

interface Props {
  path: string;
  query: UseQueryResult<FileContent | null>;
  mark: Mark | undefined;
  /** Goes before the path. */
  children: ReactNode;
  /** Called when the user starts to read or edit, so that the agent's next write does not open another file. */
  onUse: () => void;
}

export function Viewer({ path, query, mark, children, onUse }: Props): ReactNode {
  const scope = useScope();
  const owned = useOwned();
  const file = query.data?.kind === "dir" ? undefined : query.data;
  const text = useMemo(() => decode(file?.base64), [file?.base64]);
  const extension = extensionOf(path);
  const imageType = imageTypes.get(extension);
  const isMarkdown = ["md", "markdown"].includes(extension);
  const [wasProposed, setWasProposed] = useState(false);
  if (mark?.pending && !wasProposed) setWasProposed(true);

  const offered: Record<View, unknown> = {
    Proposed: mark?.pending,
    Preview: file === null ? mark?.pending && isMarkdown : (imageType ?? isMarkdown),
    Source: file !== null && (!imageType || text),
    Diff: mark?.changed && (file !== null || mark.changed === "deleted"),
  };
  const views = (Object.keys(offered) as View[]).filter((name) => offered[name] && query.data?.kind !== "dir");
  const [chosen, choose] = useState<View>();
  const view = chosen && views.includes(chosen) ? chosen : views[0];

  const isEdited = useIsEdited(path);
  const [focusEditor, setFocusEditor] = useState(false);
  function edit(): void {
    onUse();
    setFocusEditor(true);
    startEdit(scope.thread, path, text ?? null);
  }
  const downloading = useMutation({
    mutationFn: () => download(route("download", { ...scope, path }), baseName(path)),
  });

  function content(found: FileContent | null): ReactNode {
    if (!found) return <Missing declined={wasProposed && !mark?.changed} create={edit} />;
    const { kind, base64, size } = found;
    if (kind === "dir") {
      return (
        <Empty icon={Folder} title="This is a folder">
          The tree shows what it holds.
        </Empty>
      );
    }
    if (view === "Preview" && imageType && base64 !== undefined) {
      return (
        <div className="picture">
          <img alt={plain(baseName(path))} src={`data:image/${imageType};base64,${base64}`} />
        </div>
      );
    }
    if (text === undefined) {
      return (
        <Empty icon={FileQuestion} title={base64 === undefined ? "Too large to show" : "Not a text file"}>
          Download it to see its {bytes(size)}.
        </Empty>
      );
    }
    return view === "Preview" ? (
      <div className="document" tabIndex={0}>
        <Markdown path={path}>{text}</Markdown>
      </div>
    ) : (
      <Editor label="File content" initial={text} language={extension} />
    );
  }

  const heading = (
    <div className="viewer-heading">
      {children}
      <code className="path">
        <Line>{path}</Line>
      </code>
    </div>
  );
  return (
    <section className="viewer" aria-label="File" onWheel={onUse} onTouchMove={onUse} onMouseDown={onUse}>
      {isEdited ? (
        <FileEditor path={path} file={query.data} error={query.error} heading={heading} autoFocus={focusEditor} />
      ) : (
        <>
          <header className="toolbar">
            {heading}
            {views.length > 0 && (
              <div className="segments">
                {views.map((name) => (
                  <button key={name} aria-pressed={name === view} onClick={() => choose(name)}>
                    {name}
                  </button>
                ))}
              </div>
            )}
            {owned && file && text !== undefined && (
              <IconButton
                icon={Pencil}
                label={file.write.mode === "deny" ? `Read-only: ${file.write.rule}` : "Edit file"}
                disabled={file.write.mode === "deny"}
                onClick={edit}
              />
            )}
            <IconButton
              icon={History}
              label="Who changed this"
              onClick={() => navigate({ tab: "audit", changed: path })}
            />
            {file && <IconButton icon={Download} label="Download" onClick={() => downloading.mutate()} />}
          </header>
          <Failure error={downloading.error} />
          {view === "Proposed" || view === "Diff" ? (
            <Diff set={view === "Diff" ? "" : (mark?.pending?.set ?? "")} path={path} />
          ) : file === null && mark?.pending ? (
            <ProposedDocument set={mark.pending.set} path={path} />
          ) : (
            <Await query={query}>{content}</Await>
          )}
        </>
      )}
    </section>
  );
}

function Missing({ declined, create }: { declined: boolean; create: () => void }): ReactNode {
  const owned = useOwned();
  return (
    <Empty icon={FilePlus} title={declined ? "The proposed file has not been written" : "There is no file here"}>
      {declined && <p>Its request no longer waits for approval.</p>}
      {owned && <button onClick={create}>Create it yourself</button>}
    </Empty>
  );
}

import { useMutation, useQuery } from "@tanstack/react-query";
import { Download, FileQuestion, Pencil } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";
import { inThread, save } from "../api/actions";
import { download, route } from "../api/client";
import { scoped, useScope } from "../api/queries";
import type { FileContent } from "../api/types";
import { baseName, bytes, extensionOf } from "../lib/format";
import { navigate } from "../lib/location";
import { Editor } from "../ui/Editor";
import { Markdown } from "../ui/Markdown";
import { Await, Empty, Failure, IconButton } from "../ui/common";
import { Line, plain } from "../ui/Text";
import { Diff, ProposedDocument } from "./Diff";
import type { Mark } from "./rows";

const imageTypes = new Map([
  ...["png", "jpeg", "gif", "webp", "avif", "bmp"].map((name) => [name, name] as const),
  ["jpg", "jpeg"],
  ["svg", "svg+xml"],
]);

/** Returns a file's text, including any byte order mark, or undefined if the file is not UTF-8 text. */
function decode(base64: string | undefined): string | undefined {
  if (base64 === undefined) return;
  try {
    const data = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    return data.includes(0) ? undefined : new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data);
  } catch {
    return;
  }
}

interface Edit {
  text: string;
  /** The hash of the version that the edit began from. */
  sha256: string;
}

/** Unsaved edits. They are kept while the user views another file or thread. */
const unsaved = new Map<string, Edit>();
addEventListener("beforeunload", (event) => {
  if (unsaved.size > 0) event.preventDefault();
});

type View = "Proposed" | "Preview" | "Source" | "Diff";

export function Viewer({ path, mark }: { path: string; mark: Mark | undefined }): ReactNode {
  const scope = useScope();
  const exists = mark?.changed ? mark.changed !== "deleted" : mark?.pending?.effect !== "added";
  const query = useQuery({ ...scoped<FileContent>(scope, "file", { path }), enabled: exists });
  const file = exists ? query.data : undefined;
  const text = useMemo(() => decode(file?.base64), [file?.base64]);
  const extension = extensionOf(path);
  const imageType = imageTypes.get(extension);
  const isMarkdown = ["md", "markdown"].includes(extension);

  const offered: Record<View, unknown> = {
    Proposed: mark?.pending,
    Preview: exists ? (imageType ?? isMarkdown) : mark?.pending && isMarkdown,
    Source: exists && (!imageType || text),
    Diff: mark?.changed,
  };
  const views = (Object.keys(offered) as View[]).filter((name) => offered[name]);
  const [chosen, choose] = useState<View>();
  const view = chosen && views.includes(chosen) ? chosen : views[0];

  const editKey = JSON.stringify([scope, path]);
  const [edit, setEdit] = useState(unsaved.get(editKey));
  function endEdit(): void {
    unsaved.delete(editKey);
    setEdit(undefined);
    saving.reset();
  }
  const saving = useMutation({
    mutationFn: ({ text, sha256 }: Edit) => inThread(scope, (scope) => save(scope, path, new Blob([text]), sha256)),
    onSuccess: endEdit,
  });
  const downloading = useMutation({
    mutationFn: () => download(route("download", { ...scope, path }), baseName(path)),
  });

  function content({ base64, size }: FileContent): ReactNode {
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
        <Markdown>{text}</Markdown>
      </div>
    ) : (
      <Editor label="File content" initial={text} language={extension} />
    );
  }

  return (
    <section className="viewer" aria-label="File">
      <header className="toolbar">
        <code className="path">
          <Line>{path}</Line>
        </code>
        {edit ? (
          <>
            <button onClick={endEdit}>Discard</button>
            <button
              className="primary"
              disabled={saving.isPending}
              onClick={() => saving.mutate(unsaved.get(editKey) ?? edit)}
            >
              Save
            </button>
          </>
        ) : (
          <>
            <div className="segments">
              {views.map((name) => (
                <button key={name} aria-pressed={name === view} onClick={() => choose(name)}>
                  {name}
                </button>
              ))}
            </div>
            {file && text !== undefined && (
              <IconButton
                icon={Pencil}
                label={file.write.mode === "deny" ? `Read-only: ${file.write.rule}` : "Edit file"}
                disabled={file.write.mode === "deny"}
                onClick={() => {
                  navigate({ path }, "replace"); // otherwise the agent's next write would open another file
                  setEdit({ text, sha256: file.sha256 });
                }}
              />
            )}
            {file && <IconButton icon={Download} label="Download" onClick={() => downloading.mutate()} />}
          </>
        )}
      </header>
      <Failure error={saving.error ?? downloading.error} />
      {edit ? (
        <Editor
          label="File content"
          initial={edit.text}
          language={extension}
          autoFocus
          onChange={(text) => unsaved.set(editKey, { ...edit, text })}
        />
      ) : view === "Proposed" || view === "Diff" ? (
        <Diff set={view === "Diff" ? "" : (mark?.pending?.set ?? "")} path={path} />
      ) : !exists && mark?.pending ? (
        <ProposedDocument set={mark.pending.set} path={path} />
      ) : (
        <Await query={query}>{content}</Await>
      )}
    </section>
  );
}

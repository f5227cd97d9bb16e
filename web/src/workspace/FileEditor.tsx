import { useMutation } from "@tanstack/react-query";
import { useEffect, useEffectEvent, type ReactNode } from "react";
import { ApiError } from "../api/client";
import type { FileContent } from "../api/types";
import { extensionOf, plural } from "../lib/format";
import { Badge, Failure, Notice } from "../ui/common";
import { Editor } from "../ui/Editor";
import { plain } from "../ui/Text";
import { useEdit } from "./edit";

interface Props {
  path: string;
  /** Null if there is no file, and undefined while that is not known. */
  file: FileContent | null | undefined;
  /** Why the file is not known. */
  error: Error | null;
  heading: ReactNode;
  autoFocus: boolean;
}

export function FileEditor({ path, file, error, heading, autoFocus }: Props): ReactNode {
  const edit = useEdit(path, file);
  const { text, theirs, conflicts, saving } = edit;
  const merging = useMutation({
    mutationFn: edit.merge,
    onSuccess: () => saving.reset(),
  });

  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    if (event.key.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey) || event.altKey || event.shiftKey) return;
    event.preventDefault();
    if (!conflicts) edit.save(false);
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => onKeyDown(event);
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);

  function discard(): void {
    if (!edit.isUnsaved || confirm(`Discard what you typed in ${plain(path)}?`)) edit.end();
  }

  const isExplained = conflicts && saving.error instanceof ApiError && saving.error.status === 409;
  return (
    <>
      <header className="toolbar">
        {heading}
        <span role="status">
          {saving.isPending ? (
            <Badge tone="quiet">Saving</Badge>
          ) : edit.isUnsaved ? (
            <Badge tone="ask">Unsaved</Badge>
          ) : (
            saving.isSuccess && <Badge tone="good">Saved</Badge>
          )}
        </span>
        <button disabled={saving.isPending} onClick={discard}>
          {edit.isUnsaved ? "Discard" : "Close"}
        </button>
        <button
          className="primary"
          title="Ctrl+S saves and keeps the editor open"
          disabled={saving.isPending || conflicts || file === undefined}
          onClick={() => edit.save(true)}
        >
          Save
        </button>
      </header>
      <Failure error={merging.error ?? (isExplained ? null : saving.error) ?? error} />
      {conflicts ? (
        <Conflict theirs={theirs} merge={() => merging.mutate()} overwrite={() => edit.save(true)} />
      ) : (
        merging.isSuccess && saving.isIdle && <Merged overlaps={text.match(/^<{7} yours/gm)?.length ?? 0} />
      )}
      <Editor
        label="File content"
        initial={text}
        language={extensionOf(path)}
        autoFocus={autoFocus}
        original={conflicts ? (theirs ?? undefined) : undefined}
        onChange={(text) => edit.change(text)}
      />
    </>
  );
}

function Conflict(props: { theirs: string | null | undefined; merge: () => void; overwrite: () => void }): ReactNode {
  const { theirs, merge, overwrite } = props;
  return (
    <div className="conflict" role="alert">
      <p>
        <strong>This file was {theirs === null ? "deleted" : "changed"} while you were editing it.</strong>{" "}
        {theirs === undefined && "It is no longer text that can be shown. "}
        {typeof theirs === "string" ? (
          <>
            Below are the lines that only <del>their version</del> has, and those that only <ins>yours</ins> has.
          </>
        ) : (
          "Your version is below."
        )}
      </p>
      {typeof theirs === "string" && <button onClick={merge}>Merge both</button>}
      <button onClick={overwrite}>{theirs === null ? "Create it again" : "Overwrite theirs"}</button>
    </div>
  );
}

function Merged({ overlaps }: { overlaps: number }): ReactNode {
  return overlaps === 0 ? (
    <Notice tone="good">Both versions are merged. Check the result, and save it.</Notice>
  ) : (
    <Notice tone="ask">
      {`The versions overlap in ${plural(overlaps, "place")}. Keep what you want between <<<<<<< and >>>>>>>, and save.`}
    </Notice>
  );
}

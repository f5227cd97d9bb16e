// An edit of a file is two kept values: the version that it began from, and its text while that is unsaved.

import { useMutation } from "@tanstack/react-query";
import { useMemo } from "react";
import { inThread } from "../api/actions";
import { decode, saveText } from "../api/files";
import { useScope } from "../api/queries";
import type { FileContent } from "../api/types";
import { getKept, setKept, useKept, useKeptIds } from "../lib/kept";

const baseKind = "file-base";
const textKind = "file-text";

/** A version of a file. It is null if there is no file. */
type Version = string | null;

export function startEdit(thread: string, path: string, base: Version): void {
  if (getKept(thread, baseKind, path) === undefined) setKept(thread, baseKind, path, base);
}

export const useIsEdited = (path: string): boolean => useKept<Version>(baseKind, path)[0] !== undefined;

export const useUnsavedPaths = (): string[] => useKeptIds(textKind);

/** `file` is null if there is none, and undefined while that is not known. */
export function useEdit(path: string, file: FileContent | null | undefined) {
  const scope = useScope();
  const [keptBase = null, setBase] = useKept<Version>(baseKind, path);
  const [unsaved, setUnsaved] = useKept<string>(textKind, path);
  /** The file as it is now, or undefined if that is not text or not known. */
  const theirs = useMemo(() => file && decode(file.base64), [file]);
  // Until something is typed, the edit follows the file.
  const base = unsaved === undefined && theirs !== undefined ? theirs : keptBase;
  const text = unsaved ?? base ?? "";

  function end(): void {
    setUnsaved(undefined);
    setBase(undefined);
  }

  const saving = useMutation({
    mutationFn: (sent: { text: string; expect: string; close: boolean }) =>
      inThread(scope, async (target) => {
        await saveText(target, path, sent.text, sent.expect);
        // What was typed in the meantime stays, as an edit of the version just saved.
        const typedOn = (getKept<string>(scope.thread, textKind, path) ?? sent.text) !== sent.text;
        if (!typedOn) setUnsaved(undefined);
        setBase(sent.close && !typedOn ? undefined : sent.text);
      }),
  });

  /** Sets the text, as an edit of the version `from`. */
  function change(next: string, from = base): void {
    if (from !== keptBase) setBase(from);
    setUnsaved(next === from && !saving.isPending ? undefined : next);
  }

  return {
    text,
    theirs,
    saving,
    end,
    isUnsaved: unsaved !== undefined,
    conflicts: file !== undefined && theirs !== base && theirs !== text && !saving.isPending,
    change,
    merge: async (): Promise<void> => {
      const { merge } = await import("../lib/merge");
      const yours = getKept<string>(scope.thread, textKind, path) ?? text; // the user may have typed during the wait
      if (typeof theirs === "string") change(merge(base ?? "", yours, theirs), theirs);
    },
    /** Replaces the version in `file`, and no later one. */
    save(close: boolean): void {
      if (saving.isPending || file === undefined) return;
      if (text !== theirs) saving.mutate({ text, expect: file?.sha256 ?? "", close });
      else if (close) end();
      else setUnsaved(undefined);
    },
  };
}

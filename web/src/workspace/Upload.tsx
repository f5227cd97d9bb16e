import { useMutation } from "@tanstack/react-query";
import { Upload as UploadIcon, X } from "lucide-react";
import { useRef, type ReactNode } from "react";
import { inThread, save } from "../api/actions";
import { ApiError, wordsFor } from "../api/errors";
import { fetchFile } from "../api/files";
import { useOwned, useScope, type Scope } from "../api/queries";
import { baseName, bytes } from "../lib/format";
import { openFile } from "../lib/location";
import { Failure, IconButton, Notice } from "../ui/common";
import { Line, plain } from "../ui/Text";

/** Uploads files to a folder. One that fails is named, and does not stop the others. */
export function Upload({ folder, maxSize }: { folder: string; maxSize: number }): ReactNode {
  const scope = useScope();
  const owned = useOwned();
  const picker = useRef<HTMLInputElement>(null);
  const upload = useMutation({ mutationFn: (files: File[]) => uploadAll(scope, folder, files, maxSize) });
  if (!owned) return null;
  return (
    <div className="upload">
      <Failure error={upload.error} />
      {upload.data && (
        <Notice tone="bad" action={<IconButton icon={X} label="Dismiss" onClick={() => upload.reset()} />}>
          {upload.data}
        </Notice>
      )}
      <button className="link" disabled={upload.isPending} onClick={() => picker.current?.click()}>
        <UploadIcon />
        <span className="clip">
          {upload.isPending ? "Uploading" : "Upload"} to <Line>{folder}</Line>
        </span>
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
    </div>
  );
}

/** Returns a report of the files that failed, or "". */
async function uploadAll(scope: Scope, folder: string, files: File[], maxSize: number): Promise<string> {
  const failures: string[] = [];
  const saved: string[] = [];
  // Failing tells inThread that a new thread holds nothing.
  const nothingSaved = new ApiError(400, "");
  await inThread(scope, async (scope) => {
    for (const file of files) {
      const path = `${folder === "/" ? "" : folder}/${baseName(file.name)}`;
      try {
        if (file.size > maxSize) throw new Error(`It has ${bytes(file.size)}, and the limit is ${bytes(maxSize)}.`);
        const existing = await fetchFile(scope, path);
        if (existing?.kind === "dir") throw new Error("A folder has that name.");
        if (existing && !confirm(`Replace ${plain(path)}?`)) continue;
        await save(scope, path, file, existing?.sha256 ?? "");
        saved.push(path);
      } catch (error) {
        const changed = error instanceof ApiError && error.detail.startsWith("conflict");
        const why = changed ? "The file changed in the meantime. Upload it again." : wordsFor(error as Error);
        failures.push(`${plain(file.name)} was not uploaded. ${why}`);
      }
    }
    if (saved.length === 0) throw nothingSaved;
  }).catch((error: unknown) => {
    if (error !== nothingSaved) throw error;
  });
  const last = saved.at(-1);
  if (last) openFile(last);
  if (failures.length > 0 && last) failures.push(`Uploaded: ${saved.map((path) => plain(baseName(path))).join(", ")}.`);
  return failures.join("\n");
}

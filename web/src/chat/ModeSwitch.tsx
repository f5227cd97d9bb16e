import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { setMode } from "../api/actions";
import { useScope } from "../api/queries";
import type { ThreadMode } from "../api/types";
import { useKept } from "../lib/kept";
import { Failure } from "../ui/common";

const modes: Record<ThreadMode, [name: string, effect: string]> = {
  default: ["Default mode", "The rules apply as they are written."],
  plan: ["Plan mode", "The agent reads and plans, and cannot change your files."],
  "accept-edits": ["Accept edits", "Edits run without asking, where a rule allows that."],
};

/** Shows the mode that the server has for the thread, or the one that a new thread will start in. */
export function ModeSwitch({ mode: stored, disabled }: { mode: ThreadMode | undefined; disabled: boolean }): ReactNode {
  const scope = useScope();
  const [chosen] = useKept<ThreadMode>("mode");
  const change = useMutation({ mutationFn: (mode: ThreadMode) => setMode(scope, mode) });
  const mode = chosen ?? stored ?? "default";
  return (
    <>
      <select
        aria-label="Mode"
        title={modes[mode][1]}
        data-mode={mode}
        disabled={disabled}
        value={mode}
        onChange={(event) => change.mutate(event.target.value as ThreadMode)}
      >
        {Object.entries(modes).map(([value, [name, effect]]) => (
          <option key={value} value={value} title={effect}>
            {name}
          </option>
        ))}
      </select>
      <Failure error={change.error} />
    </>
  );
}

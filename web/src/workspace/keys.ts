import type { KeyboardEvent } from "react";

const steps: Record<string, number> = {
  ArrowUp: -1,
  ArrowDown: 1,
  PageUp: -10,
  PageDown: 10,
  Home: -Infinity,
  End: Infinity,
};

/** Returns the index of the row that a key press moves to. Most keys leave the index unchanged. */
export function indexAfterKey(event: KeyboardEvent, index: number, count: number): number {
  const step = steps[event.key];
  if (!step) return index;
  event.preventDefault();
  return Math.max(0, Math.min(count - 1, index + step));
}

// A run's warnings. The server does not store them, so they are kept here until the next run.

import { getKept, setKept, useKept } from "../lib/kept";

interface Warnings {
  run: string;
  texts: string[];
  /** How many the user has dismissed. They are remembered, since a new connection repeats them. */
  dismissed: number;
}

const maxWarnings = 100;

export function noteWarning(thread: string, run: string, text: string): void {
  const earlier = getKept<Warnings>(thread, "warnings");
  const { texts, dismissed } = earlier?.run === run ? earlier : { texts: [] as string[], dismissed: 0 };
  if (texts.includes(text) || texts.length === maxWarnings) return;
  setKept(thread, "warnings", "", { run, texts: [...texts, text], dismissed });
}

export function useWarnings(run: string): [warnings: string[], dismiss: () => void] {
  const [kept, keep] = useKept<Warnings>("warnings");
  const warnings = kept?.run === run ? kept.texts.slice(kept.dismissed) : [];
  return [warnings, () => keep(kept && { ...kept, dismissed: kept.texts.length })];
}

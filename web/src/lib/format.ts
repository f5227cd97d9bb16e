import type { Args, Cost } from "../api/types";

export const baseName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);
export const parentOf = (path: string): string => path.slice(0, path.lastIndexOf("/")) || "/";
export const extensionOf = (path: string): string => path.slice(path.lastIndexOf(".") + 1).toLowerCase();

export const plural = (n: number, noun: string): string => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const compact = (n: number): string => n.toLocaleString("en", { notation: "compact" });

export function bytes(n: number): string {
  if (n < 1000) return `${n} B`;
  return n < 1e6 ? `${(n / 1e3).toFixed(1)} kB` : `${(n / 1e6).toFixed(1)} MB`;
}

/** Formats a cost as the command line does. */
export function money({ dollars, at_least: known = 0 }: Cost): string {
  if (dollars === null) return known > 0 ? `${money({ dollars: known })} + unknown` : "unknown";
  if (dollars > 0 && dollars < 0.0001) return "<$0.0001";
  return `$${dollars >= 1 ? dollars.toFixed(2) : dollars.toFixed(4).replace(/0{1,2}$/, "")}`;
}

export function duration(ms: number): string {
  if (ms < 1) return "<1 ms";
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export function ago(time: string, now: number): string {
  const minutes = Math.floor((now - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h`;
  return new Date(time).toLocaleDateString("en", { month: "short", day: "numeric" });
}

/** Says how long is left until a time, as in "in 3 h". */
export function until(time: string, now: number): string {
  const minutes = Math.ceil((Date.parse(time) - now) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `in ${minutes} min`;
  return minutes < 48 * 60 ? `in ${Math.round(minutes / 60)} h` : `in ${Math.round(minutes / 1440)} days`;
}

/** Returns the argument that best says what a call is about. */
export function subjectOf(args: Args | null): string {
  if (typeof args?.action === "string" && typeof args.id === "string") return `${args.action} ${args.id}`;
  const likely = ["command", "file_path", "pattern", "path", "description", "question", "url"].map(
    (name) => args?.[name],
  );
  return [...likely, ...Object.values(args ?? {})].find((value) => typeof value === "string") ?? "";
}

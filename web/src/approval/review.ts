// A reviewer's work on an interrupt. The panel shows it, and `decisionOf` makes every decision from it, so no
// button can send anything other than what is on screen.

import type { Decision } from "../api/actions";
import type { Action, Args } from "../api/types";
import { describeComments, type Marks } from "../lib/marks";

/** An approval of edited arguments is sent as an edit. */
export type Choice = "approve" | "reject" | "respond";

export interface Notes extends Partial<Marks> {
  /** Set for one of several requests, which are sent together. */
  choice?: Choice;
  message?: string;
  remember?: boolean;
  /** The arguments as JSON text, while the editor is open. */
  args?: string;
}

/** It is kept under the kind "review" and the interrupt's id. */
export interface ReviewState {
  byCall: Record<string, Notes | undefined>;
  sent?: boolean;
  refused?: boolean;
}

export function parseArgs(json: string): Args | undefined {
  try {
    return json.trimStart().startsWith("{") ? (JSON.parse(json) as Args) : undefined;
  } catch {
    return undefined;
  }
}

export const isEdited = (action: Action, { args }: Notes): boolean => args !== undefined && args !== action.args;

/** Says why edited arguments cannot be sent, or returns "". */
export function problemOf(json: string): string {
  const args = parseArgs(json);
  if (!args) return "The arguments must be a JSON object.";
  const path = args.file_path;
  if (typeof path !== "string") return "";
  if (/\p{Cc}/u.test(path)) return "The path must not have a line break or another control character.";
  if (path !== path.trim()) return "The path must not start or end with a space.";
  return path ? "" : "The path must not be empty.";
}

export function messageOf({ message = "", comments = [] }: Notes): string {
  const onLines = describeComments(comments);
  return [message.trim(), onLines && `Comments on lines:\n\n${onLines}`].filter(Boolean).join("\n\n");
}

/** Returns the decision that a choice stands for, or undefined if it cannot be made. */
export function decisionOf(action: Action, notes: Notes, choice = notes.choice): Decision | undefined {
  const decision = choice && draftDecision(action, notes, choice);
  return decision && action.allowed.includes(decision.type) ? decision : undefined;
}

function draftDecision(action: Action, notes: Notes, choice: Choice): Decision | undefined {
  const { args = action.args, remember } = notes;
  const message = messageOf(notes) || undefined;
  if (choice === "reject") return { type: choice, message };
  if (choice === "respond") return message === undefined ? undefined : { type: choice, message };
  if (isEdited(action, notes) || (notes.args !== undefined && !action.allowed.includes("approve"))) {
    return problemOf(args) ? undefined : { type: "edit", edited: { name: action.tool, args } };
  }
  return { type: choice, remember: Boolean(remember && action.grant) };
}

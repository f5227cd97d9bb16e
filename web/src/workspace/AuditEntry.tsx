import type { ReactNode } from "react";
import type { Args, AuditHit } from "../api/types";
import { Disclosure } from "../chat/Disclosure";
import { duration, subjectOf } from "../lib/format";
import { linkTo } from "../lib/location";
import { Badge, type Tone } from "../ui/common";
import { Block, Line } from "../ui/Text";

export const tones: Record<string, Tone> = {
  allow: "quiet",
  deny: "bad",
  interrupt: "ask",
  approve: "good",
  edit: "good",
  reject: "bad",
  respond: "quiet",
};

const eventLabels: Record<string, string> = {
  intent: "started",
  pause: "paused",
  connect: "connection",
  delete: "deleted",
};

export const keyOf = ({ record }: AuditHit): string => `${record.seq ?? 0} ${record.thread_id}`;

/** Says who acted, and who or what allowed it. */
function factsOf({ record, allowed_by: reviewers }: AuditHit): string {
  const { event, user = "a person", subagent, decision, rule, outcome, exit_code: exit } = record;
  const actor = subagent ? `the subagent ${subagent}` : "the agent";
  const facts = [
    event === "review" ? `reviewed by ${user}` : event === "manual" ? `by ${user}` : eventLabels[event],
    event === "call" && `by ${actor} for ${user}`,
    reviewers && `allowed by ${reviewers.join(" and ")}`,
    rule,
    exit === undefined ? outcome !== "ok" && tones[decision] !== "bad" && outcome : `exit ${exit}`,
    record.sandbox && `sandbox: ${record.sandbox}`,
    event === "call" && duration(record.duration_ms),
  ];
  return facts.filter(Boolean).join(" · ");
}

/** The paths of a person's own action. One that failed has changed none. */
function namedPaths(args: Args | null): string {
  const paths = args?.paths;
  return Array.isArray(paths) ? paths.join(", ") : "";
}

interface Props {
  hit: AuditHit;
  marked: boolean;
  showThread: boolean;
}

export function AuditEntry({ hit, marked, showThread }: Props): ReactNode {
  const { record, paths = [], damaged } = hit;
  const { time, tool, args, decision, denied = [], changes } = record;
  if (damaged) return <p className="record damaged">Record {record.seq} is damaged, and cannot be read.</p>;

  const tone = tones[decision] ?? "quiet";
  const subject = subjectOf(args) || paths.join(", ") || namedPaths(args);
  const total = (changes?.added ?? 0) + (changes?.modified ?? 0) + (changes?.deleted ?? 0);
  const isDone = record.event === "call" || record.event === "manual";
  const details = [
    paths.length > 0 &&
      paths.join(", ") !== subject &&
      `${isDone ? "changed" : "would change"} ${paths.join(", ")}${total > 5 ? ` (${total.toLocaleString("en")} paths in all)` : ""}`,
    denied.some((path) => path !== subject) && `denied ${denied.join(", ")}`,
    factsOf(hit),
    showThread && (hit.title ? `in the thread “${hit.title}”` : "in a thread with no messages"),
  ];
  const date = new Date(time);
  return (
    <Disclosure
      id={keyOf(hit)}
      className={`record ${tone} ${marked ? "marked" : ""}`}
      summary={
        <>
          <time dateTime={time} title={date.toLocaleString()}>
            {date.toLocaleTimeString("en-GB")} <span>{date.toLocaleDateString("en-GB", { dateStyle: "short" })}</span>
          </time>
          <span className="record-call">
            <strong>
              <Line>{tool}</Line>
            </strong>
            <code>
              <Line>{subject.slice(0, 200)}</Line>
            </code>
            <Badge tone={tone}>{decision}</Badge>
          </span>
          <span className="record-facts">
            {details.map(
              (line, i) =>
                line && (
                  <span key={i}>
                    <Line>{line}</Line>
                  </span>
                ),
            )}
          </span>
        </>
      }
    >
      {showThread && (
        <a {...linkTo({ thread: record.thread_id, path: "", changed: "", call: record.call_id ?? "" })}>
          Open the thread
        </a>
      )}
      <Block>{JSON.stringify(record, null, 2)}</Block>
    </Disclosure>
  );
}

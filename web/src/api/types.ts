// The responses of the routes under /paddock/. See server/ui*.go.

export type Mode = "allow" | "interrupt" | "deny";

export interface Verdict {
  mode: Mode;
  operation?: string;
  path?: string;
  rule: string;
}

export interface Approvers {
  users?: string[];
  groups?: string[];
  count: number;
}

export interface Restrictions {
  rules: { operations: string; paths: string[]; mode: Mode; approvers: Approvers | null }[];
  interrupt_on: string[];
}

export interface Agent extends Restrictions {
  name: string;
  description: string;
  prompts: string[];
  model: string;
  context_window: number;
  mounts: { path: string; kind: string; namespace?: string; read_only?: boolean }[];
  layers: (Restrictions & { name: string })[];
  memory: string[];
  skills: string[];
  warnings: string[];
}

export interface Session {
  user: string;
  display_name: string;
  whole_audit: boolean;
  agents: [Agent, ...Agent[]];
}

export type Status = "idle" | "busy" | "interrupted" | "error";

export interface ThreadInfo {
  thread_id: string;
  owner?: string;
  title: string;
  status: Status;
  agent?: string;
  updated_at: string;
}

export interface Usage {
  input?: number;
  output?: number;
  cache_read?: number;
}

/** A sum of costs. If part of it is unknown, dollars is null and at_least is the known part. */
export interface Cost {
  dollars: number | null;
  at_least?: number;
}

export type Args = Record<string, unknown>;

export interface Call {
  id: string;
  name: string;
  args: Args;
}

export interface Part {
  kind: "text" | "reasoning" | "image";
  text?: string;
  media_type?: string;
  data?: string;
}

export interface Message {
  id: string;
  role: "user" | "assistant" | "tool";
  parts?: Part[];
  calls?: Call[];
  stop?: "length" | "refusal" | "cancelled";
  usage?: Usage;
  /** In dollars. A reply or a summary has none if its cost is unknown. */
  cost?: number;
  call_id?: string;
  failed?: boolean;
  verdict?: Verdict;
}

export interface Todo {
  content: string;
  status: "pending" | "in_progress" | "completed";
}

export interface Conversation {
  messages: Message[];
  todos: Todo[];
}

export type DecisionType = "approve" | "edit" | "reject" | "respond";

export interface ChangeSet {
  id: string;
  added?: number;
  modified?: number;
  deleted?: number;
  git?: GitChange[];
}

/** The result of an undo or a redo. */
export interface Reversal extends ChangeSet {
  turn: number;
  warnings?: string[];
}

export interface GitChange {
  repository: string;
  refs?: GitRef[];
  more_refs?: number;
  commits?: GitCommit[];
  more_commits?: number;
  dropped?: GitCommit[];
  more_dropped?: number;
  staged?: GitFile[];
  more_staged?: number;
  index?: boolean;
  in_progress?: string;
}

export interface GitRef {
  name: string;
  from?: string;
  to?: string;
}

export interface GitCommit {
  hash: string;
  subject: string;
  author: string;
  stash?: boolean;
  /** Whether an undo brings the commit back, so that it is not new. */
  restored?: boolean;
  files?: GitFile[];
  more_files?: number;
}

export interface GitFile {
  path: string;
  before?: object;
  after?: object;
  /** Whether git gets something other than what the working file holds. */
  unseen?: boolean;
  conflicted?: boolean;
}

export interface Action {
  call_id: string;
  tool: string;
  /** The arguments as JSON text, since parsing would round large numbers. */
  args: string;
  description: string;
  verdict: Verdict;
  allowed: DecisionType[];
  changes?: ChangeSet;
  held: boolean;
  exit_code: number | null;
  output: string;
  /** The first of the held call's writes that the rules denied. */
  dropped: Verdict[];
  dropped_count: number;
  grant: string;
}

export interface Interrupt {
  id: string;
  subagent: string;
  /** Each allows only the decisions that this user may make. */
  actions: Action[];
  quorums: (Approvers & { rule: string; approved?: string[] })[];
  requesters: string[];
  expires_at?: string;
}

export interface Decision {
  type: DecisionType;
  message?: string;
  remember?: boolean;
  /** An edit's tool, and its arguments as JSON text. */
  edited?: { name: string; args: string };
}

export interface Loaded {
  memory?: { path: string; content: string }[];
  skills?: { name: string; description: string; path: string; license?: string; allowed_tools?: string[] }[];
  skill_errors?: string[];
}

export interface Review {
  decision: DecisionType;
  user: string;
  /** Whether the call was rejected because its approvers ran out of time. */
  expired: boolean;
}

export interface Job {
  id: string;
  command: string;
  state: "running" | "exited" | "stopped";
  exit_code?: number;
}

/** A thread's state. It leaves out the first `keep` messages, and the tasks and reviews, that were sent before. */
export interface Snapshot extends Conversation {
  info: ThreadInfo;
  keep: number;
  tasks: Record<string, Conversation>;
  reviews: Record<string, Review>;
  /** The run that is running or about to start, if any. */
  run: string;
  unfinished: boolean;
  interrupt: Interrupt | null;
  grants: { id: string; scope: string; user?: string }[];
  jobs: Job[];
  loaded: Loaded;
  error: string;
  usage: Usage;
  cost: Cost;
  turn_cost: Cost;
  context_tokens: number;
  /** The window of the model in use, or 0 if it is unknown. */
  context_window: number;
}

export type AgentEvent = { task?: string } & (
  | { type: "delta"; message_id: string; delta: { text?: string; reasoning?: string; restart?: boolean } }
  | { type: "message"; message: Message; verdict?: Verdict }
  | { type: "output"; call_id: string; text: string }
  // The preview holds one written file at most. An event that an older server stored has no set.
  | { type: "changes"; changes?: { preview?: { path: string }[] } }
  | { type: "todos"; todos?: Todo[] }
  | { type: "loaded"; loaded: Loaded }
  | { type: "warning"; text: string }
  | { type: "compaction"; message?: Message }
  | { type: "interrupt" | "custom" }
);

export type Kind = "file" | "dir" | "symlink";

export interface Entry {
  path: string;
  kind: Kind;
  size: number;
  read: Verdict;
  write: Verdict;
}

export interface FileContent extends Entry {
  sha256: string;
  /** Absent for a file that is too large to show. */
  base64?: string;
}

export interface Change {
  path: string;
  kind: Kind;
  effect: "added" | "modified" | "deleted";
}

export interface Page<T> {
  items: T[];
  more: boolean;
}

export interface Finding {
  code: string;
  severity: "error" | "warning";
  message: string;
  mend: string;
  rule?: number;
  layer?: string;
}

export interface MemoryVersion {
  version: number;
  time: string;
  /** Empty, like `thread_id`, for an edit made outside Paddock. */
  user: string;
  thread_id: string;
  diff: string;
}

export interface AuditRecord {
  seq: number;
  hash: string;
  time: string;
  event: "intent" | "call" | "pause" | "review" | "connect" | "manual" | "delete";
  user?: string;
  subagent?: string;
  tool: string;
  call_id?: string;
  args: Args | null;
  decision: string;
  rule: string;
  outcome?: string;
  detail?: string;
  duration_ms: number;
  exit_code?: number;
}

export interface AuditReport {
  records: number;
  unsealed: number;
  head?: string;
  problems?: { seq: number; message: string }[];
}

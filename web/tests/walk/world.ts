// What should be true, worked out from the walk's own steps. The paths and threads are few, so that steps collide
// often and cost no more as the walk goes on.

export const users = ["ann", "bob"];
export const freePaths = ["/a.txt", "/b.txt", "/docs/c.txt", "/docs/old/d.txt"];
/** A write to one of these needs approval. */
export const heldPaths = ["/p.txt", "/docs/q.txt", "/deploy/r.txt"];
export const paths = [...freePaths, ...heldPaths];

/** A file's text, or null if there is no file. */
export type Version = string | null;

/** A write that waits for approval, and what its reviewer has done so far. */
export interface Request {
  call: string;
  path: string;
  proposed: Version;
  /** The file as it was when the request was made. */
  base: Version;
  reason: string;
  edited?: string;
  choice?: "Approve" | "Reject";
}

export interface Turn {
  prompt: string;
  hasCalls: boolean;
  changes: Map<string, { before: Version; after: Version }>;
  undone: boolean;
  /** The paths whose deletion was rejected, which the turn may not ask for again. */
  kept: Set<string>;
}

export class Thread {
  /** It is "" until a message or a save creates the thread. */
  id = "";
  state: "idle" | "running" | "paused" = "idle";
  steps = 0;
  turns: Turn[] = [];
  requests: Request[] = [];
  /** What the model's next request must have in the results of calls. */
  results = new Map<string, string>();

  draft = "";
  queued?: { text: string; tab: number };
  edits = new Map<string, { base: Version; text: string }>();
  /** What had been typed for requests that were then withdrawn. */
  overtaken: string[] = [];

  constructor(readonly name: string) {}

  get firstPrompt(): string {
    return this.turns[0]?.prompt ?? "";
  }

  get turn(): Turn {
    const turn = this.turns.at(-1);
    if (!turn) throw new Error(`${this.name} has no turn.`);
    return turn;
  }

  begin(prompt: string): void {
    this.overtaken.push(...this.requests.flatMap(({ reason, edited = "" }) => [reason, edited.trim()]).filter(Boolean));
    this.requests = [];
    this.turns.push({ prompt, hasCalls: false, changes: new Map(), undone: false, kept: new Set() });
    this.state = "running";
  }

  /** Signing out discards all that was typed and not sent. */
  forgetTyped(): void {
    this.draft = "";
    this.queued = undefined;
    this.edits.clear();
    this.overtaken = [];
    for (const request of this.requests) Object.assign(request, { reason: "", edited: undefined, choice: undefined });
  }
}

export interface User {
  name: string;
  threads: Thread[];
  /** What "New thread" opens. */
  blank: Thread;
}

export class World {
  readonly disk = new Map(["/a.txt", "/docs/c.txt", "/p.txt"].map((path) => [path, `first ${path}\n`]));
  private words = 0;
  readonly users: User[] = users.map((name) => ({ name, threads: [], blank: new Thread(this.word("thread")) }));

  /** Returns a word that is part of no other. */
  word(kind: string): string {
    return `${kind}${++this.words}x`;
  }

  read(path: string): Version {
    return this.disk.get(path) ?? null;
  }

  write(path: string, version: Version): void {
    if (version === null) this.disk.delete(path);
    else this.disk.set(path, version);
  }

  writeInTurn({ changes }: Turn, path: string, after: Version): void {
    // If someone changed the file between two of a turn's writes, an undo goes back to their version.
    const earlier = changes.get(path);
    changes.set(path, { before: earlier?.after === this.read(path) ? earlier.before : this.read(path), after });
    this.write(path, after);
  }

  conflicts(thread: Thread, path: string): boolean {
    const edit = thread.edits.get(path);
    return edit !== undefined && edit.base !== this.read(path);
  }
}

import { createHash } from "node:crypto";

/** Choices that depend only on a seed. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: number) {}

  /** Returns a whole number from 0 to `limit` - 1. */
  below(limit: number): number {
    return createHash("sha256").update(`${this.seed} ${this.draws++}`).digest().readUInt32BE() % limit;
  }

  oneIn(n: number): boolean {
    return this.below(n) === 0;
  }

  pick<T>(items: readonly T[]): T {
    const item = items[this.below(items.length)];
    if (item === undefined) throw new Error("The walk has nothing to pick from.");
    return item;
  }

  /** Picks `count` different items. */
  some<T>(items: readonly T[], count: number): T[] {
    const rest = [...items];
    return Array.from({ length: count }).flatMap(() => rest.splice(this.below(rest.length), 1));
  }
}

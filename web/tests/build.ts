import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Builds the binary under test, unless PADDOCK_BIN names one. Returns a cleanup function. */
export default function build(): (() => void) | undefined {
  if (process.env.PADDOCK_BIN) return;
  const dir = mkdtempSync(join(tmpdir(), "paddock-bin-"));
  process.env.PADDOCK_BIN = join(dir, "paddock");
  const noManagedFile = "-ldflags=-X=github.com/paddock/paddock/internal/managed.Override=/dev/null/absent";
  execFileSync("go", ["build", noManagedFile, "-o", process.env.PADDOCK_BIN, "../cmd/paddock"], { stdio: "inherit" });
  return () => rmSync(dir, { recursive: true });
}

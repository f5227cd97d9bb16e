// Package gate controls all access to an agent's files. It combines the mounts,
// which say where files are stored, with the rules, which say what may be read
// and written, and it turns every write into a change set.
//
// There are three main types. A [Gate] holds one agent's mounts and rules. A
// [Workspace] is a Gate opened for one run. A [View] is the Workspace as one
// tool call sees it.
//
// # Verdicts
//
// To judge an operation on a path is to compute its verdict: allow, interrupt
// (a person must approve) or deny. Symbolic links, hard links and overlapping
// mounts can give one file several names, and the file gets the strictest
// verdict among them. The gate follows symbolic links itself and judges each
// name before accessing it. Backends follow no links, so the file that is opened
// is the file that was judged.
//
// # The path of a write
//
//  1. Stage. A tool calls [View.Write] or [View.Remove]; the sandbox reports a
//     command's changes with [View.StageWritten] and [View.StageRemove]. The
//     view judges the path, stores the old and new contents by hash in the blob
//     store, and keeps the change in memory. Only this view sees the change.
//  2. Finalize. When the call ends, [View.Finalize] judges the staged changes
//     together. It drops the denied ones, and returns the rest as a change set
//     with the strictest of their verdicts.
//  3. Approve. If that verdict is interrupt, the caller holds the change set
//     until a person decides. No lock is held meanwhile.
//  4. Apply. [Workspace.Apply] judges the change set again, locks its mounts and
//     checks that no file has changed since it was staged. It then records the
//     intent in the [Journal], writes the files and records the outcome.
//  5. Recover. If the process dies between the intent and the outcome, or Apply
//     fails with [ErrUnsettled], [Workspace.Recover] settles the change set.
//
// On a disk, each new version is written under a temporary name beside its target.
// Only when all are complete are the names swapped, and each version that comes out
// is checked. If it is not the one that was staged, or anything fails, the names
// are swapped back. A version is removed only if it equals a side of its change, so
// a save by the user survives at any moment. Other backends are written in place,
// and rolled back from the blobs.
//
// An undo is one more change set, made by [Revert] and applied in the same way.
//
// # Git
//
// What a command does to a repository's objects, refs, logs, index and operation
// state is not staged as files. A [GitCollector] compares it by value with what
// the command was shown, and stages one update for the repository, which becomes
// part of the change set. If such a set has a denied change, none of it applies.
// Apply writes the objects, then the files, and then the refs, under git's own
// locks. Package gitrepo knows git's formats.
//
// # Files
//
// Setup:
//
//	gate.go        Config and Gate
//	mounts.go      the mount table, overlapping mounts, guarded host paths
//	workspace.go   Workspace; opening backends
//	custom.go      calling a program's own backends safely
//	view.go        View; the verdict of a whole call
//	context.go     the view that a custom tool receives
//
// Judging and reading:
//
//	judge.go       verdicts, from the rules and the built-in defaults
//	quorum.go      the approvers that a call needs
//	layers.go      rules from outside the project
//	mode.go        plan mode and accept-edits mode
//	resolve.go     following symbolic links
//	spelling.go    names on a disk that ignores letter case
//	aliases.go     finding a file's other names
//	memory.go      keeping credentials out of memory files
//	secrets.go     finding the values in denied files, to mask them
//	memoryfile.go  finding memory files and their changes, for their history
//	read.go        Stat and Open
//	seen.go        refusing to replace what the thread has not seen
//	list.go        ReadDir
//	walk.go        the concurrent Walk that searches use
//	suggest.go     suggestions for a path that lacks its mount's prefix
//	hostpath.go    accepting the host paths that commands see
//	scratch.go     reading what commands left in scratch space
//
// Writing:
//
//	stage.go       judging and staging writes
//	staged.go      storing both sides of a staged change
//	packed.go      keeping staged changes in little memory
//	masks.go       keeping masks from replacing values
//	remove.go      staging removals
//	finalize.go    from staged changes to a change set
//	node.go        comparing nodes; their times and attributes
//	changeset.go   storing and inverting change sets
//	compose.go     the net effect of several sets, and what undoes them
//	diff.go        showing a change to a person
//	apply.go       Apply: judging again, and the journal
//	recover.go     Recover, and what it tells a person
//	abandon.go     giving up a set that Recover cannot finish
//	check.go       finding conflicts and files in use
//	lock.go        locking mounts
//	write.go       the order of the writes, and of a rollback
//	diskwriter.go  the passes that change a disk
//	tempnames.go   the temporary names that they use
//	diskbuild.go   writing new versions
//	readahead.go   fetching their contents meanwhile
//	diskswap.go    swapping them in, and back
//	diskmove.go    moving a folder that cannot be renamed
//	diskclean.go   removing temporary names, and keeping the user's versions
//	setwriter.go   writing to other backends
//
// Commands in the sandbox:
//
//	sandbox.go               what the sandbox needs to know of the mounts
//	written.go               staging what a command wrote
//	sandbox_source_unix.go   what a command may read, for its mirror
//
// Git:
//
//	git.go                the git part of a change set
//	git_judge.go          what would make git run a program
//	git_source_unix.go    how commands see a repository
//	git_collect_unix.go   staging what they did to it
//	git_describe.go       showing that to a person
//	git_apply.go          applying it along with the files
package gate

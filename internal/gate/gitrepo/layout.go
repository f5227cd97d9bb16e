package gitrepo

import (
	"slices"
	"strings"
)

// A Kind says what a path in a git folder is for.
type Kind int

const (
	// Plain files, such as the configuration and the hooks, are like any other file.
	Plain Kind = iota
	// Ignored paths are caches that git rebuilds, and folders that come and go with their files.
	Ignored
	// Lock is a file that git holds while it replaces another.
	Lock
	// Object is anything in the object database.
	Object
	// Ref is HEAD, a loose ref or the file of packed ones.
	Ref
	// Log is a ref's log.
	Log
	// IndexFile is the index.
	IndexFile
	// State belongs to an unfinished operation, such as a merge.
	State
	// Hint is a file that git overwrites without looking, such as ORIG_HEAD.
	Hint
)

// InSnapshot reports whether files of this kind belong in a [Snapshot].
func (k Kind) InSnapshot() bool { return k >= Ref }

// Alternates is the file that lists the folders from which a repository borrows objects.
const Alternates = "objects/info/alternates"

// shallowFile lists the commits whose parents were not fetched.
const shallowFile = "shallow"

var hints = []string{"ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "TAG_EDITMSG", "NOTES_EDITMSG", "EDIT_DESCRIPTION"}

// Classify returns the kind of a path that is relative to a repository's common git folder.
func Classify(name string) Kind {
	_, own := CutWorktree(name)
	first, _, _ := strings.Cut(own, "/")
	switch {
	case first == "hooks" || first == "modules" || own == Alternates || own == "objects/info/http-alternates" || IsTodo(own):
		return Plain
	case strings.HasSuffix(own, ".lock"):
		return Lock
	case strings.HasPrefix(own, "BISECT_") || strings.HasPrefix(own, "MERGE_"):
		return State
	case own == "info" || own == "info/refs" || strings.HasPrefix(own, "fsmonitor--daemon"):
		return Ignored
	case slices.Contains(hints, own):
		return Hint
	}
	switch first {
	case "worktrees", "gc.pid", "gc.log":
		return Ignored
	case "objects":
		return Object
	case "HEAD", "refs", "packed-refs", "reftable":
		return Ref
	case "logs":
		return Log
	case "index":
		return IndexFile
	case "rr-cache":
		return Hint
	case "rebase-merge", "rebase-apply", "sequencer", shallowFile, "AUTO_MERGE", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD":
		return State
	}
	return Plain
}

// CutWorktree splits a path into the folder of a linked worktree, such as
// "worktrees/fix/", and the rest. The folder is empty for the main worktree.
func CutWorktree(name string) (worktree, own string) {
	if rest, ok := strings.CutPrefix(name, "worktrees/"); ok {
		if _, own, ok := strings.Cut(rest, "/"); ok {
			return name[:len(name)-len(own)], own
		}
	}
	return "", name
}

// IsTodo reports whether a path is a file that tells git how to continue an
// operation. These are plain files, since they can name programs.
func IsTodo(name string) bool {
	for _, todo := range []string{"rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/todo", "sequencer/opts"} {
		if rest, ok := strings.CutSuffix(name, todo); ok && (rest == "" || strings.HasSuffix(rest, "/")) {
			return true
		}
	}
	return false
}

// TodoRunsProgram reports whether a file for which [IsTodo] is true would have git run a program.
func TodoRunsProgram(name, content string) bool {
	// Git looks for a program named after any strategy that is not its own.
	foreign := func(strategy string) bool {
		return !slices.Contains([]string{"ort", "recursive", "resolve", "octopus", "ours", "subtree"}, strings.TrimSpace(strategy))
	}
	switch {
	case strings.HasSuffix(name, "/strategy"):
		return foreign(content)
	case strings.HasSuffix(name, "/opts"):
		return len(content) > maxConfigSize ||
			slices.ContainsFunc(ParseConfig(content), func(s Setting) bool { return s.Key == "options.strategy" && foreign(s.Value) })
	}
	for line := range strings.Lines(content) {
		if words := strings.Fields(line); len(words) > 0 && (words[0] == "x" || strings.HasPrefix(words[0], "exec")) {
			return true
		}
	}
	return false
}

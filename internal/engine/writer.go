package engine

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
)

// Agents of one name in two projects may share a database. So an intent names its
// writer's storage, and only an agent with the same storage settles it.

// rootOf names the storage behind a mount, or returns "" unless threads share it and write to it.
func rootOf(m gate.MountInfo) string {
	if m.Kind == "state" || m.ReadOnly {
		return ""
	}
	return cmp.Or(strings.TrimSuffix(filepath.ToSlash(m.HostDir), "/"), m.Kind+":"+m.Namespace) + "/"
}

func rootsOf(mounts []gate.MountInfo) []string {
	return slices.DeleteFunc(convert(mounts, rootOf), func(root string) bool { return root == "" })
}

// writerNow returns the agent's writer, with the folders that its mounts have at present.
func (a *Agent) writerNow() *thread.Writer {
	writer := a.writer
	writer.Mounts = map[string]thread.Storage{}
	for _, m := range a.info.Mounts {
		if root := rootOf(m); root != "" {
			writer.Mounts[m.Path] = thread.Storage{Root: root, Folder: m.FolderIdentity()}
		}
	}
	return &writer
}

// writerOf returns the writer of an intent. Earlier releases did not store it.
func writerOf(state *thread.State, intent *thread.Entry) thread.Writer {
	return *cmp.Or(intent.Writer, &thread.Writer{Agent: state.Run.Agent})
}

// isElsewhere reports whether any of a writer's mounts had other storage than ours
// has. A folder that has been moved is still the same storage.
func isElsewhere(theirs, ours *thread.Writer) bool {
	for path, then := range theirs.Mounts {
		if now := ours.Mounts[path]; now.Root != then.Root && (now.Folder != then.Folder || now.Folder == "") {
			return true
		}
	}
	return false
}

func overlap(these, those []string) bool {
	return slices.ContainsFunc(these, func(a string) bool {
		return slices.ContainsFunc(those, func(b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) })
	})
}

// An otherAgentError reports a change set that was meant for another agent's mounts.
type otherAgentError struct {
	thread string
	writer thread.Writer
}

func (e *otherAgentError) Error() string {
	return fmt.Sprintf("a change of thread %q is only partly applied, and only the agent %q can settle it, with the mounts that it had then: start any run of that agent first. %s",
		e.thread, e.writer.Agent, abandonAdvice(e.thread))
}

func (e *otherAgentError) Unwrap() error { return ErrInvalid }

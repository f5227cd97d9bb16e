//go:build unix

package shell

import (
	"slices"
	"strings"
)

// addHints adds a note for the model if the output suggests that the sandbox
// caused a failure or a warning.
func (n *invocation) addHints(failed bool) {
	text := n.output.String()
	if !failed {
		if strings.Contains(text, "go: writing stat cache") {
			n.notes = append(n.notes, "Go's warning about its stat cache is harmless: the module cache is read-only here")
		}
		return
	}
	text = strings.ToLower(text)
	has := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
	}
	if has("read-only file system") {
		n.notes = append(n.notes, "The system's directories, toolchains and read-only mounts cannot be written. Use the workspace, $HOME or $TMPDIR")
	}
	if has("cross-device link") {
		n.notes = append(n.notes, "A file cannot be renamed or linked from one mount to another, nor between a mount's two paths. Use relative paths, or mv or cp")
	}
	if len(n.hosts) == 0 && has("network is unreachable", "could not resolve", "name resolution", "eai_again", "dial tcp: lookup", "goproxy=off") {
		n.notes = append(n.notes, "The sandbox has no network. The operator can list hosts in sandbox.network")
	}
}

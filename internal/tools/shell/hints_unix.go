//go:build unix

package shell

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/tools/call"
)

const readOnlyHint = "The system's directories, toolchains and read-only mounts cannot be written. Use the workspace, $HOME or $TMPDIR"

// mentions returns a function that reports whether text has any of some lower-case signs.
func mentions(text string) func(signs ...string) bool {
	text = strings.ToLower(text)
	return func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
	}
}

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
	has := mentions(text)
	if has("read-only file system") {
		n.notes = append(n.notes, readOnlyHint)
	}
	if has("cross-device link") {
		n.notes = append(n.notes, "A file cannot be renamed or linked from one mount to another, nor between a mount's two paths. Use relative paths, or mv or cp")
	}
	unresolved := has("network is unreachable", "could not resolve", "name resolution", "eai_again", "dial tcp: lookup")
	switch offline := has("goproxy=off", "network was disabled", "network connectivity is disabled", "--offline", "offline mode"); {
	case n.offline() && (unresolved || offline):
		n.notes = append(n.notes, "The sandbox has no network. "+n.howToConnect())
	case len(n.reachable()) == 0 && (unresolved || offline):
		n.notes = append(n.notes, "This command had no network. "+n.howToConnect())
	case n.cfg.AskHosts && unresolved:
		n.notes = append(n.notes, "A host that you name in hosts can be reached only through the proxy in $HTTPS_PROXY. "+
			"For a direct connection, the operator can list it with its port in sandbox.network")
	case n.cfg.AskHosts && len(n.asked) == 0 && has("connection refused", "econnrefused", "failed to connect to"):
		n.notes = append(n.notes, "Here localhost reaches only the servers that commands started. A server of the person's is a host like any other, "+
			"for a client that uses the HTTP proxy. "+n.howToConnect())
	}
}

func (s *confined) howToConnect() string {
	if s.cfg.AskHosts {
		return `To ask a person for access, run it again with hosts: ["HOST:PORT"], naming every host that it needs`
	}
	return "The operator can list hosts in sandbox.network"
}

// mentionRefused tells the model what the proxy refused, and whether asking would help.
func (n *invocation) mentionRefused(refused []call.Connection) {
	var unlisted, forbidden []string
	for _, attempt := range refused {
		if attempt.Method != "" || n.reachable().Allows(attempt.Address) {
			forbidden = append(forbidden, strings.TrimSpace(fmt.Sprintf("%s %s%.200s", attempt.Method, attempt.Address, attempt.Path)))
		} else {
			unlisted = append(unlisted, attempt.Address)
		}
	}
	if len(unlisted) > 0 {
		n.notes = append(n.notes, "Connections were refused to "+summary(unlisted)+". "+n.howToConnect())
	}
	if len(forbidden) > 0 {
		n.notes = append(n.notes, "The proxy refused "+summary(forbidden)+". Only the operator can change that, in sandbox.network")
	}
}

// addInPlaceHints explains the failures that come of having no mounts. The text is
// a failed command's output, with the paths in it as the command printed them.
func (n *invocation) addInPlaceHints(text string) {
	has, layout := mentions(text), n.session.Layout()
	denied := has("permission denied", "not permitted", "eacces", "eperm")
	// The mirrors may themselves lie in /tmp, or in a mount's folder.
	for _, b := range layout.Binds {
		text = strings.ReplaceAll(text, b.Source, "_")
	}
	switch missing := has("no such file", "not found", "cannot find", "enoent"); {
	case denied && has("semlock", "shm_open"):
		n.notes = append(n.notes, "Python's multiprocessing needs /dev/shm, which programs cannot use here. Use threads, subprocesses or a single process. "+
			"The operator can set sandbox.isolation to namespaces or container")
	case (denied || missing) && layout.Relocate(text) != text:
		n.notes = append(n.notes, "Commands run in a copy of the files, so an absolute workspace path works only as a word of the command line. In scripts, code and patterns, use a relative path")
	case denied && mentions(text)("/tmp", "/dev/shm"):
		n.notes = append(n.notes, "Programs cannot use /tmp or /dev/shm here. Have them use $TMPDIR")
	case denied && has(".cargo/config"):
		n.notes = append(n.notes, "Cargo found settings in a folder above the sandbox's copy of the files, and may not read them. "+
			"The operator can add that file to sandbox.expose, or keep Paddock's data outside that folder")
	case denied:
		n.notes = append(n.notes, readOnlyHint)
	}
	for _, f := range n.hosts.Forwards() {
		if f.Name != "" && has(f.Name) && has("resolve", "resolution", "not known", "translate host name", "getaddrinfo", "lookup") {
			n.notes = append(n.notes, f.Target+" can be reached only through the HTTP proxy, because names cannot be resolved here. "+
				"For a direct connection, the operator can list its IP address and port in sandbox.network")
		}
	}
}

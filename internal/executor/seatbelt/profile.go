//go:build unix

package seatbelt

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

//go:embed base.sb
var base string

// maxBinds keeps a profile well within the megabyte that macOS allows for arguments.
const maxBinds = 2000

// A profile is the rules for one sandbox. No path is part of its text. Each is the
// value of a parameter, which is never parsed.
type profile struct {
	text   string
	params []string // each is NAME=value
}

func newProfile(layout executor.Layout) (profile, error) {
	if len(layout.Binds) > maxBinds {
		return profile{}, fmt.Errorf("commands would be shown %d paths, and the limit is %d: shorten PATH or sandbox.expose", len(layout.Binds), maxBinds)
	}
	var p profile
	var readable, writable, anchors strings.Builder
	for i, b := range layout.Binds {
		// Seatbelt matches a file's real path. A writable folder's own name is not
		// resolved, so that a link in its place would grant nothing.
		resolved := plan.Resolve(b.Source)
		if b.Writable {
			resolved = filepath.Join(plan.Resolve(filepath.Dir(b.Source)), filepath.Base(b.Source))
		}
		if !filepath.IsAbs(b.Source) || resolved == "/" {
			return profile{}, fmt.Errorf("commands cannot be shown %q", b.Source)
		}
		p.params = append(p.params, fmt.Sprintf("PATH_%d=%s", i, resolved))
		param := fmt.Sprintf(`(param "PATH_%d")`, i)
		readable.WriteString("\n  (subpath " + param + ")")
		if b.Writable {
			writable.WriteString("\n  (subpath " + param + ")")
			anchors.WriteString("\n  (literal " + param + ")")
		}
	}
	p.text = base +
		rule("allow file-read* file-test-existence file-map-executable file-ioctl process-exec*", readable.String()) +
		rule("allow file-write* file-link file-clone", writable.String()) +
		// The session empties these folders by name, and must be able to remove all that they hold.
		rule("deny file-write-unlink file-write-create", anchors.String()) +
		"(deny file-write-flags file-write-acl)\n"
	return p, nil
}

// rule returns nothing if there is no filter, since the rule would then match everything.
func rule(head, filters string) string {
	if filters == "" {
		return ""
	}
	return "(" + head + filters + ")\n"
}

// withPorts returns p with some ports of this machine allowed: those that
// commands may connect to, and those that they may also serve.
func (p profile) withPorts(connect, serve []uint16) profile {
	filters := func(end string, ports []uint16) (text string) {
		for _, port := range ports {
			text += fmt.Sprintf("\n  (%s tcp \"localhost:%d\")", end, port)
		}
		return text
	}
	outbound := filters("remote", connect) + filters("remote", serve)
	p.text += rule("allow network-outbound", outbound) + rule("allow network-bind network-inbound", filters("local", serve))
	if outbound != "" { // Go and the system's own TLS have this service check certificates
		p.text += `(allow mach-lookup (global-name "com.apple.trustd.agent"))` + "\n"
	}
	return p
}

// args returns the arguments with which sandbox-exec runs a program under p.
func (p profile) args(argv []string) []string {
	args := []string{"-p", p.text}
	for _, param := range p.params {
		args = append(args, "-D", param)
	}
	return append(append(args, "--"), argv...)
}

// Package namespaces runs a command in Linux namespaces, on overlays that keep its
// writes off the real files. It knows nothing of rules: its caller says which
// trees to show and which names to hide, and reads the changes afterwards.
//
// Each jail has a stage, a private directory that holds its layers. Every tree
// is an overlay of, from the top down:
//
//	upper   what the command wrote
//	points  mount points and links for the system's directories
//	scratch what earlier commands left in scratch space, if anything
//	hide    a whiteout for each hidden name
//	lower   a host directory, or a copy of files that are not on disk
package namespaces

import (
	"errors"
	"path"
	"strings"
)

// The directories that a command has to itself.
const (
	Private = "/run/paddock"
	Home    = Private + "/home"
	Temp    = Private + "/tmp"
	Cache   = Private + "/cache"
)

// ErrNotStarted means that a command did not run at all.
var ErrNotStarted = errors.New("the sandbox did not start")

// Limits bound what a command uses.
type Limits struct {
	Processes          int
	Memory, WriteBytes int64
}

// Within reports whether the clean path p is dir or lies below it.
func Within(p, dir string) bool {
	return dir == "/" || strings.HasPrefix(p, dir) && (len(p) == len(dir) || p[len(dir)] == '/')
}

// Rebase returns the path that is to `to` as p is to `from`, which it lies within.
func Rebase(p, from, to string) string { return path.Join(to, p[len(from):]) }

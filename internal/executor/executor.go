// Package executor holds what all executors share.
//
// An executor runs one shell command with some degree of isolation, and returns
// its output and exit code. Each executor is a subpackage: namespaces isolates
// the command in Linux namespaces and records its writes, and host runs it with
// no isolation.
//
// Executors know nothing about rules, and import neither the gate nor package
// sandbox. The execute tool decides what a command may see, and passes the
// command's changes to the gate.
package executor

import (
	"errors"
	"path"
	"strings"
)

// ErrNotStarted means that a command did not run at all.
var ErrNotStarted = errors.New("the sandbox did not start")

// ExitKilled is the exit code of a command that was killed. Shells report the
// same code for SIGKILL.
const ExitKilled = 137

// Limits bound the resources that a command may use.
type Limits struct {
	Processes          int
	Memory, WriteBytes int64
}

// Within reports whether the clean path p is dir or lies below it.
func Within(p, dir string) bool {
	return dir == "/" || strings.HasPrefix(p, dir) && (len(p) == len(dir) || p[len(dir)] == '/')
}

// Rebase replaces the leading directory from in p with the directory to.
// The path p must be [Within] from.
func Rebase(p, from, to string) string { return path.Join(to, p[len(from):]) }

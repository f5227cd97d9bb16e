// Package executor runs commands in a mirror of the files that they may read.
//
// A [Session] is opened once for many commands. Before each one it syncs its
// mirrors, and afterwards it reports what changed in them. That part is the same
// on every machine. An [Executor] does the rest: it confines the commands to the
// mirrors. Each executor is a subpackage, and must pass the suite in executortest.
//
// Nothing here knows about rules, or imports the gate or package sandbox. The
// execute tool decides what a command may see, and passes its changes to the gate.
package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"path"
	"strings"

	"github.com/paddock/paddock/internal/executor/mirror"
)

// ErrNotStarted means that a command did not run at all.
var ErrNotStarted = errors.New("the sandbox did not start")

// ExitKilled is the exit code of a command that was killed. Shells report the
// same code for SIGKILL.
const ExitKilled = 137

// An Executor is one way of confining commands.
type Executor interface {
	Describe() Description
	// Plan decides how commands will see the mirrors. It changes nothing, and a
	// session calls it before each command.
	Plan(Spec) (Layout, error)
	// Open starts a sandbox. The layout's points and files exist by then.
	Open(context.Context, Layout, Limits) (Sandbox, error)
}

// A Description says how an executor confines commands.
type Description struct {
	// Tier is the executor's name in sandbox.isolation and in the audit log.
	Tier string
	// Means names the mechanisms in use, for a person.
	Means string
	// Gaps holds a sentence for each thing that namespaces guarantee or offer and this executor does not.
	Gaps []string
	// Shell is the path, as commands see it, of the shell that runs them.
	Shell string
	// SharesLoopback reports that commands use this machine's own loopback interface,
	// where no service can count on a fixed port. See [Loopback].
	SharesLoopback bool
	// ImageLacksGit reports that commands run in an image that has no git on its PATH.
	ImageLacksGit bool
}

// Loopback lists the ports that commands may use, if they share this machine's loopback interface.
type Loopback struct {
	// Commands may connect to the ports in both, and listen on those in Serve.
	Connect, Serve []uint16
}

// A Sandbox runs commands that share one view of the files and one loopback
// interface. Its methods are safe for concurrent use.
type Sandbox interface {
	// Start starts a command. Cancelling ctx kills it.
	Start(context.Context, Command) (Wait, error)
	// Listen accepts the connections that commands make to an address, which
	// becomes one of the sandbox's own if it is not a loopback address.
	Listen(netip.AddrPort) (net.Listener, error)
	// Done is closed once the sandbox has ended, for whatever reason.
	Done() <-chan struct{}
	// Close returns once every process in the sandbox has ended.
	Close()
}

// A Perishable is a sandbox that mounts folders which a command or a sync may replace.
type Perishable interface {
	// Stale reports whether one has been replaced, so that a new sandbox is needed.
	Stale() bool
}

// Wait waits until a command has exited, every process that it started has been
// killed, and its output has been written. It must be called once. If the command
// was stopped, by its context or for passing a limit, the error says why.
type Wait func() (code int, err error)

// A Command is a program to run in a sandbox.
type Command struct {
	// A session relocates the paths in Env for its layout, but not those in Argv.
	Argv, Env []string
	// Dir is where the command starts. The default is [Layout.Workdir].
	Dir string
	// Stdin is the command's input. If it is nil, the input is empty.
	Stdin io.Reader
	// Stdout receives the command's output, and its errors too if Stderr is nil.
	Stdout, Stderr io.Writer
	// Background marks a command that goes on while the session runs others.
	Background bool
}

// Limits bound the resources of a sandbox's running commands together.
type Limits struct {
	Processes          int
	Memory, WriteBytes int64
}

// Check returns an error that names the first limit that used has passed.
func (l Limits) Check(used Limits) error {
	switch {
	case used.Processes > l.Processes:
		return fmt.Errorf("the command passed its limit of %d processes and threads", l.Processes)
	case used.Memory > l.Memory:
		return fmt.Errorf("the command passed its limit of %d MiB of memory", l.Memory>>20)
	case used.WriteBytes > l.WriteBytes:
		return fmt.Errorf("the command passed its limit of %d MiB written", l.WriteBytes>>20)
	}
	return nil
}

// The folders in [Spec.Private]. A session empties them whenever it is about to
// run a command and no other is running.
const (
	HomeDir         = "home"
	TempDir         = "tmp"
	SharedMemoryDir = "shm"
	CacheDir        = "cache" // used only if [Spec.Cache] is empty
)

// A Spec is what an executor must show to commands.
type Spec struct {
	// Trees are sorted by path, and the first is at "/".
	Trees []Tree
	// Extra holds further host paths to show.
	Extra []Bind
	// Private is a host directory that belongs to the session.
	Private string
	// Cache is the host directory of a build cache that outlives the session, if any.
	Cache string
	// Workdir is the workspace path where commands start.
	Workdir string
	// Lookup returns the type of what the workspace has at a path, following no link.
	Lookup func(path string) (mode fs.FileMode, exists bool)
	// List returns the entries of one of the workspace's directories.
	List func(dir string) []mirror.Entry
}

// A Tree is the mirror of one mount.
type Tree struct {
	Path string // in the workspace
	Dir  string // the mirror, on the host
	// HostDir is the folder that is mirrored, if the mount is on disk.
	HostDir  string
	Writable bool
}

// A Layout says what commands see, and where. Two equal layouts can share a sandbox.
type Layout struct {
	// InPlace reports that nothing is mounted, so commands find the mirrors at their host paths.
	InPlace bool
	// Binds are in the order in which to make them.
	Binds []Bind
	// Points are what the mirrors must hold for the binds' sake.
	Points []Point
	// Files are what the session's private directory must hold.
	Files []File
	// Private is [Spec.Private].
	Private string
	// Loopback is [Config.Loopback].
	Loopback Loopback
	// Workdir is where commands start, as they name it.
	Workdir string
	// Aliases maps the host folders that lead commands to a tree to its workspace path.
	Aliases map[string]string
	// Places maps the path at which mounts would show each folder to the path at
	// which commands find it. It is empty if no folder is elsewhere.
	Places map[string]string
	// Origins maps the places that exist only in this session to the paths that
	// stand for them in the user's files.
	Origins map[string]string
	// Added holds the paths in the root tree that are not the workspace's.
	Added []string
	// Covered holds the workspace paths where commands see something else instead.
	Covered []string
}

// A Bind shows a host path to commands.
type Bind struct {
	Target, Source string
	Writable       bool
}

// A Point is a directory, an empty file or a link that is added to a mirror.
type Point struct {
	Path string
	Mode fs.FileMode // the type only
	Link string
	// Optional marks a directory on which nothing is mounted. If the workspace
	// gets a directory of its own there, that one is shown.
	Optional bool
}

// A File is a text file or a link in a session's private directory. The session
// relocates the paths in it for its layout.
type File struct {
	Name       string // relative to the directory
	Text, Link string
	// Verbatim keeps what looks like a path in Text, as base64 may, from being relocated.
	Verbatim bool
}

// Within reports whether the clean path p is dir or lies below it.
func Within(p, dir string) bool {
	return dir == "/" || strings.HasPrefix(p, dir) && (len(p) == len(dir) || p[len(dir)] == '/')
}

// Rebase replaces the leading directory from in p with the directory to.
// The path p must be [Within] from.
func Rebase(p, from, to string) string { return path.Join(to, p[len(from):]) }

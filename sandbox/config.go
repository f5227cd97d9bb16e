// Package sandbox configures the execute tool, which runs shell commands inside
// the same rules as the file tools.
//
// The kernel keeps the files that the rules deny out of a command's view, and
// keeps its writes off the real files. When the command ends, its writes become
// one change set, which the rules apply, drop or hold for approval.
//
// The sandbox needs Linux with user namespaces, and no root, daemon or image.
// [Probe] says whether it works on this machine. Where it does not, agents are
// not offered the tool.
package sandbox

import "time"

// The launchers.
const (
	// Namespaces re-executes the running program in new namespaces.
	Namespaces = "namespaces"
	// Bubblewrap has bwrap 0.11 or later create them, for hosts that trust only it.
	Bubblewrap = "bubblewrap"
)

// A Config says how commands run. The zero value is a sandbox with no network.
type Config struct {
	// Workdir is the workspace path where commands start. The default is the
	// mount "/workspace", or else the first disk mount, or else "/".
	Workdir string
	// Timeout is the longest that a command may run, by default two minutes. A
	// call may ask for less.
	Timeout time.Duration

	// Scratch holds patterns of workspace paths, such as build output, that
	// commands may write whatever the rules say. What they write there is not
	// judged and never reaches the real files. On disk mounts it is kept in
	// CacheDir, for later commands of the same user under the same rules.
	Scratch []string
	// Expose holds absolute host paths that commands may read, beside the
	// system's directories and the toolchains on PATH.
	Expose []string
	// Env is added to the commands' environment. Nothing else of the harness's
	// environment reaches them but PATH, the locale and where toolchains are.
	Env map[string]string
	// Network holds the hosts that commands may reach through an HTTP proxy, as
	// "example.com" or "*.example.com" (ports 80 and 443) or "host:port".
	Network []string

	// AllowCommands holds commands that need no approval under interrupt_on.
	// An entry, such as "go test", matches a command that begins with its words.
	// Every command of a pipeline, list or substitution must match.
	AllowCommands []string
	// DenyCommands holds commands that are refused, in the same form.
	DenyCommands []string

	// Unconfined runs commands on the host with no sandbox. The rules do not
	// bind them, and each one waits for approval.
	Unconfined bool

	// CacheDir is the host folder where build caches and scratch space outlive
	// a command. If it is empty, every command starts without either.
	CacheDir string
	// Launcher is [Namespaces] or [Bubblewrap]. The default is the first that works.
	Launcher string

	// MaxOutput is how many bytes of output are kept, from its start and its
	// end. The default is 1 MiB.
	MaxOutput int
	// MaxProcesses bounds a command's processes and threads. The default is 1,024.
	MaxProcesses int
	// MaxMemory bounds the memory of all its processes together, in bytes. The
	// default is 8 GiB.
	MaxMemory int64
	// MaxWriteBytes bounds what it writes, to the workspace and to temporary
	// files. The default is 4 GiB.
	MaxWriteBytes int64
}

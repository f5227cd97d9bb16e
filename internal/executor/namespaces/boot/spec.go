// Package boot is the first process of a sandbox.
//
// The launcher executes the running program again under the name [Name], and
// this package's init function takes over before main. The package imports
// little, so that it comes early in the order of initialisation.
//
// The process reads a [Spec] and then each [Request] from standard input, as
// gobs, because JSON would damage names that are not UTF-8. It answers with
// reports on a socket, and exits when its standard input closes.
package boot

// Name is argv[0] of a sandbox's first process.
const Name = "paddock-sandbox"

// ControlFD is the socket that carries reports, and descriptors in both directions.
const ControlFD = 3

// A Spec describes a sandbox.
type Spec struct {
	// Mounts are made in order, and the first becomes the root. There are none if
	// bubblewrap has already made them.
	Mounts []Mount

	MaxProcesses, MaxFileSize uint64
}

// A Kind is a type of mount.
type Kind string

// The kinds of mount.
const (
	Bind   Kind = "bind"
	Device Kind = "device"
	Proc   Kind = "proc"
)

// A Mount is one step in building a sandbox's file system.
type Mount struct {
	Kind           Kind
	Target, Source string
	Writable       bool
}

// An Op is a type of request.
type Op int

// The types of request.
const (
	// Start starts a command, whose three standard files arrive on the control socket.
	Start Op = iota + 1
	// Kill kills the command that was started under the same ID.
	Kill
	// Socket makes a TCP socket in the sandbox's network, for the launcher to listen on.
	Socket
)

// A Request asks the first process to do something.
type Request struct {
	Op Op
	ID uint64 // never zero

	Argv, Env []string
	Dir       string

	Family int // of a socket
}

// Package boot is the first process of a sandbox.
//
// The launcher executes the running program again under the name [Name], and this
// package's init function takes over before main. The package has few imports, so
// that it is initialised early.
package boot

// Name is argv[0] of a sandbox's first process.
const Name = "paddock-sandbox"

// ControlFD is the socket on which the process reports to the launcher. It
// reads its [Spec] from standard input, and ends when that closes.
const ControlFD = 3

// TmpfsDir is where the first process mounts a tmpfs, if it is given a size as its
// argument. The mount hides a directory that no sandbox shows.
const TmpfsDir = "/sys"

// ProxyPort is the sandbox's loopback port on which the launcher serves its proxy.
const ProxyPort = 31280

// The first byte of a report.
const (
	TmpfsMounted = 's' // carries the tmpfs's descriptor
	Started      = 'r' // carries the proxy's listener, if one was asked for
	Exited       = 'x' // followed by the exit code, as one byte; no other process is left
	Failed       = 'e' // followed by the reason
)

// A Spec describes a sandbox and the command to run in it. It is encoded with gob,
// because JSON would corrupt names that are not UTF-8.
type Spec struct {
	// Mounts are made in order below Root, which then becomes "/". There are
	// none if bubblewrap has already made them.
	Mounts []Mount
	Root   string

	Argv, Env []string
	Dir       string
	Proxy     bool

	MaxProcesses, MaxFileSize uint64
}

// A Kind is a type of mount.
type Kind string

// The kinds of mount.
const (
	Overlay Kind = "overlay"
	Bind    Kind = "bind"
	Device  Kind = "device"
	Proc    Kind = "proc"
)

// A Mount is one step in building a sandbox's file system.
type Mount struct {
	Kind   Kind
	Target string
	// Sources holds what to bind, or an overlay's lower layers from the top down.
	Sources []string
	// Upper and Work are the upper and work directories of a writable overlay.
	Upper, Work string
	Writable    bool
}

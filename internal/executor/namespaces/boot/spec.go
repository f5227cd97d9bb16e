// Package boot is the first process of a sandbox that is made of namespaces.
//
// The launcher executes the running program again under the name [Name], and
// this package's init function takes over before main. The package imports
// little, so that it comes early in the order of initialisation.
package boot

// Name is argv[0] of a sandbox's first process.
const Name = "paddock-sandbox"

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

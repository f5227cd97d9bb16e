// Package namespaces is the executor that runs a command in Linux namespaces, on
// overlays that keep its writes away from the real files. The caller says which
// trees to show and which paths to hide, and reads the changes afterwards.
//
// Each sandbox has a private state directory that holds its layers. A layer is
// an overlay of these parts, from the top down:
//
//	upper   what the command wrote
//	points  mount points and links for the system directories
//	scratch what earlier commands left in scratch space, if anything
//	hide    a whiteout for each hidden path
//	lower   a host directory, or a copy of files that are not on disk
package namespaces

// The directories that are private to a command.
const (
	Private = "/run/paddock"
	Home    = Private + "/home"
	Temp    = Private + "/tmp"
	Cache   = Private + "/cache"
)

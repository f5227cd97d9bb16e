// Package plan decides what commands see: the mirrors, their session's private
// directories, and the part of this machine that a [Host] shows.
//
// An executor that can mount folders lays these out with [WithMounts], and one
// that cannot uses [InPlace]. One whose root is a container's image uses [InImage].
package plan

import "github.com/paddock/paddock/internal/executor"

// Where [WithMounts] shows a session's private directories. Settings for commands
// use these paths on every tier, and a session relocates them if it runs in place.
const (
	Private = "/run/paddock"
	Home    = Private + "/" + executor.HomeDir
	Temp    = Private + "/" + executor.TempDir
	Cache   = Private + "/" + executor.CacheDir
)

//go:build unix

package executor

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"path/filepath"
	"strings"
)

// MirrorDir returns the host directory in which a session with [Config.Dir] dir
// mirrors a mount. Unlike [Session.MirrorOf], it needs no open session.
func MirrorDir(dir, mount string) string { return filepath.Join(treeHome(dir, mount), "files") }

// FromMirror returns the workspace path for a host path in any session's mirror of a mount.
func FromMirror(p, mount string) (inside string, ok bool) {
	_, below, ok := strings.Cut(p+"/", MirrorDir("/", mount)+"/")
	return path.Join(mount, below), ok
}

// treeHome returns the directory that holds a mount's mirror and its manifest.
func treeHome(dir, mount string) string {
	id := sha256.Sum256([]byte(mount))
	return filepath.Join(dir, "tree-"+hex.EncodeToString(id[:8]))
}

// Package mirror keeps a private copy of the files that commands may read, and
// finds out what commands did to it.
//
// [Tree.Sync] makes the copy match its [Source]. [Tree.Changes] reports how the
// copy differs since. The next Sync keeps each reported change that has reached
// the source, and undoes the rest, so a caller never says what became of them.
//
// Commands control the copy, and may be running while it is read or written. So
// every operation goes through an open directory, follows no symbolic link and
// opens no pipe.
package mirror

import (
	"context"
	"io"
	"io/fs"
	"time"
)

// ClockTick is the longest that a kernel keeps giving files the same time.
const ClockTick = 10 * time.Millisecond

// A Source is the original of a tree. Paths are absolute workspace paths. Its
// methods must be safe for concurrent use.
type Source interface {
	// List returns the entries of a directory, or none if it does not exist.
	List(ctx context.Context, dir string) ([]Entry, error)
	// Open returns a file's bytes or a link's target. If the error is
	// [fs.ErrNotExist], the entry is left out of the mirror.
	Open(ctx context.Context, path string) (io.ReadCloser, error)
	// Changed returns the directories whose entries may have changed since the
	// last call, or reports that any may have.
	Changed() (dirs []string, all bool)
	// DefaultMode returns the permissions that a directory allows to new files,
	// if that is not up to the umask.
	DefaultMode(ctx context.Context, dir string) (perm fs.FileMode, ok bool)
}

// An Entry is a file, a directory or a symbolic link in a [Source].
type Entry struct {
	Name     string
	Mode     fs.FileMode // the type and permission bits
	Size     int64
	Holes    int64 // how much of Size takes no room
	Modified time.Time
	// KeepsTime says that the source can take the time of a change to the entry.
	KeepsTime bool
	// Version differs whenever the content may. It is zero for a directory.
	Version [32]byte
	// Synthetic marks an entry that the workspace does not have, such as a mount
	// point. Changes to it are undone without being reported.
	Synthetic bool
}

// A Change is one thing that commands did to a tree.
type Change struct {
	Path string
	// Removed reports that the path is gone. Otherwise the path now holds
	// something of this Mode, whose content may or may not be different.
	Removed bool
	Mode    fs.FileMode
	Size    int64
	// From is the path that commands moved it from, if they did.
	From string
	// Modified is zero for a directory, and if commands left the time as it was.
	Modified time.Time
	// Dated reports that commands chose that time, and did not get it by writing.
	Dated bool
	// Extended returns a file's extended attributes in the user namespace, with a nil
	// value for each that commands removed. It may be called after Open.
	Extended func() map[string][]byte
	// Open returns a file's bytes or a link's target. It may be called once,
	// before the function that received the change returns.
	Open func() (io.Reader, error)
}

// A Disposition says what becomes of a [Change] in the mirror.
type Disposition int

const (
	// Drop has the next sync undo the change.
	Drop Disposition = iota
	// Staged keeps the change if the source has it too by the next sync. It is
	// a conflict if someone else has changed the path in the source.
	Staged
	// Scratch keeps the change in the mirror alone.
	Scratch
	// Later leaves the change to be reported again. Only a shared tree keeps it
	// through a sync.
	Later
)

// Progress counts the bytes and files that a sync has copied, and has to copy.
type Progress struct {
	Files, TotalFiles int64
	Bytes, TotalBytes int64
}

// A ConflictError reports a path that changed both in the mirror and in its source.
type ConflictError struct{ Path string }

func (e *ConflictError) Error() string {
	return "conflict: " + e.Path + " was changed by someone else while the command ran"
}

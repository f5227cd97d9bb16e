// Package backend says where an agent's files live: in its thread, on disk, in
// the database, or anywhere that implements [FS].
//
// A backend only stores. The rules, the audit log and the resolving of links
// sit above it and are the same for all. Package backendtest checks an
// implementation.
package backend

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"
)

// ErrConflict is what a write or a removal fails with, having changed nothing,
// when its backend can tell that someone else changed the file since the [FS] read it.
var ErrConflict = errors.New("the file was changed by someone else")

// A Mount puts a backend's files at a path. The longest path that holds a file wins.
type Mount struct {
	Path     string
	Backend  Backend
	ReadOnly bool
}

// A Backend opens its files for one thread and user.
type Backend interface {
	Open(ctx context.Context, session Session) (FS, error)
}

// A Session says on whose behalf a backend is opened.
type Session struct {
	Thread string
	// User is the authenticated user, or empty where there are no users.
	User string
}

// An FS is a tree of files, safe for concurrent use.
//
// Names are slash-separated and relative, with no "." or ".." element, and "."
// is the root, which always exists. No method follows a symbolic link, in any
// element of a name: a name that leads through a link or a file does not exist.
// Errors wrap [fs.ErrNotExist] or [fs.ErrExist] where those fit.
type FS interface {
	Stat(ctx context.Context, name string) (Info, error)
	// ReadDir returns a directory's entries, sorted by name.
	ReadDir(ctx context.Context, name string) ([]Info, error)
	// Open returns a file's bytes, or a link's target.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// Write atomically creates or replaces what the mode's type says: a file
	// with the content, a link with it as its target, or a directory, whose
	// content is nil and whose entries stay. The parent must exist, and a
	// directory and a non-directory never replace each other. A file's
	// permission bits are kept; a directory's and a link's need not be.
	Write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) error
	// Remove removes a file, a link or an empty directory.
	Remove(ctx context.Context, name string) error
	Close() error
}

// Info describes a file, a directory or a link.
type Info struct {
	Name    string // the last element
	Mode    fs.FileMode
	Size    int64
	ModTime time.Time
}

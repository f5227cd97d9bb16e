// Package backend says where an agent's files live: in its thread, on disk, in
// the database, or anywhere that implements [FS].
//
// A backend only stores files. Paddock applies the rules, writes the audit log
// and resolves links in the same way for every backend. Package backendtest
// checks an implementation.
package backend

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"
)

// ErrConflict is returned by Write or Remove when the backend detects that
// someone else has changed the file since the [FS] read it. The file is left
// unchanged.
var ErrConflict = errors.New("the file was changed by someone else")

// A Mount puts a backend's files at a path. If mounts are nested, a file belongs
// to the one with the longest path.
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
	// Write atomically creates or replaces a file, a link or a directory, according
	// to the type bits of mode. A link's content is its target. A directory's
	// content is nil, and an existing directory keeps its entries. The parent must
	// exist, and a directory and a non-directory never replace each other. Write
	// must store a file's permission bits; it need not store a directory's or a
	// link's.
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

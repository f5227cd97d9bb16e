// Package workspace gives a custom tool access to the agent's files, subject to
// the agent's rules. It also defines the change sets that describe every write.
//
// A tool calls [From] with the context of its call. The tool can read back what
// it writes, but the real files do not change until it returns. Its writes are
// then judged together, as one [ChangeSet], and are applied or held for a
// person's approval. The tool is not run a second time.
//
// The rules do not apply to a tool's own I/O, such as calls to package os.
package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
)

// Files is the workspace as one tool call sees it. It is safe for concurrent
// use until the tool returns.
//
// Paths are written as the agent sees them: slash-separated and absolute. If the
// rules deny an operation, the error wraps [fs.ErrPermission] and names the
// rule, whether or not the path exists. A read that would need approval is
// denied too, since a running tool cannot pause.
type Files interface {
	// Open streams a file.
	Open(ctx context.Context, path string) (io.ReadCloser, error)
	// ReadFile returns a whole file.
	ReadFile(ctx context.Context, path string) ([]byte, error)
	// ReadDir lists what may be read in a directory, sorted by name.
	ReadDir(ctx context.Context, path string) ([]fs.DirEntry, error)
	// WriteFile creates or replaces a file, and creates missing parents.
	WriteFile(ctx context.Context, path string, data []byte) error
	// Remove removes a file, a link, or a directory with all that is in it.
	Remove(ctx context.Context, path string) error
}

// ErrNoRun is returned by every method of the [Files] that [From] returns
// outside a tool call.
var ErrNoRun = errors.New("workspace: the context has no files: use the context of a tool call, or NewContext in a test")

type key struct{}

// From returns the files of the tool call that ctx belongs to. Outside a call,
// every method of the result fails with [ErrNoRun].
func From(ctx context.Context) Files {
	if files, ok := ctx.Value(key{}).(Files); ok {
		return files
	}
	return noFiles{}
}

// NewContext returns a context that carries files, for [From] to return. The
// agent calls it for each tool call. A tool's tests can call it too.
func NewContext(ctx context.Context, files Files) context.Context {
	return context.WithValue(ctx, key{}, files)
}

type noFiles struct{}

func (noFiles) Open(context.Context, string) (io.ReadCloser, error)    { return nil, ErrNoRun }
func (noFiles) ReadFile(context.Context, string) ([]byte, error)       { return nil, ErrNoRun }
func (noFiles) ReadDir(context.Context, string) ([]fs.DirEntry, error) { return nil, ErrNoRun }
func (noFiles) WriteFile(context.Context, string, []byte) error        { return ErrNoRun }
func (noFiles) Remove(context.Context, string) error                   { return ErrNoRun }

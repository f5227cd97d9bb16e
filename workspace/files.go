// Package workspace gives a custom tool the agent's files, inside the agent's
// rules, and defines the change sets in which every write travels.
//
// A tool calls [From] with the context of its call. It reads back what it
// writes, but nothing reaches the real files until it returns. Then its writes
// are judged together, as one [ChangeSet], and are applied or held for a
// person's approval. The tool is not run a second time.
//
// What a tool does with its own I/O, through package os for one, is outside
// the rules.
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
// Paths are the agent's: slash-separated and absolute. What the rules refuse
// gives an error that wraps [fs.ErrPermission] and names the rule, whether or
// not the path exists. A read that would need approval is refused too, since a
// running tool cannot pause.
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

// ErrNoRun is what the [Files] of a context outside a tool call return.
var ErrNoRun = errors.New("workspace: no files here: pass From the context of a tool call, or in a test one from NewContext")

type key struct{}

// From returns the files of the tool call that ctx belongs to. Outside a call,
// every method of the result fails with [ErrNoRun].
func From(ctx context.Context) Files {
	if files, ok := ctx.Value(key{}).(Files); ok {
		return files
	}
	return noFiles{}
}

// NewContext returns a context from which [From] gets files. The agent calls
// it for each tool call; a tool's tests may too.
func NewContext(ctx context.Context, files Files) context.Context {
	return context.WithValue(ctx, key{}, files)
}

type noFiles struct{}

func (noFiles) Open(context.Context, string) (io.ReadCloser, error)    { return nil, ErrNoRun }
func (noFiles) ReadFile(context.Context, string) ([]byte, error)       { return nil, ErrNoRun }
func (noFiles) ReadDir(context.Context, string) ([]fs.DirEntry, error) { return nil, ErrNoRun }
func (noFiles) WriteFile(context.Context, string, []byte) error        { return ErrNoRun }
func (noFiles) Remove(context.Context, string) error                   { return ErrNoRun }

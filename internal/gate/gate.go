// Package gate is the one way to an agent's files.
package gate

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

var errTodo = errors.ErrUnsupported

const (
	ResultsDir = "/large_tool_results"
	HistoryDir = "/conversation_history"
)

type Config struct {
	Mounts            []backend.Mount
	Rules             []policy.Rule
	Memory, Skills    []string
	Protected, Hidden []string
	Lock              func(ctx context.Context, name string) (unlock func(), err error)
}
type Gate struct{}
type MountInfo struct {
	Path, Kind, Namespace string
	ReadOnly              bool
	HostDir               string
}
type Session struct {
	Thread, User string
	Blobs        storage.Blobs
	Files        iter.Seq2[string, storage.File]
}
type Workspace struct{}
type View struct{}
type Reads int

const (
	DenyGated Reads = iota
	NoteGated
)

type DeniedError struct{ Verdict policy.Verdict }
type ConflictError struct{ Paths []string }

func (e *DeniedError) Error() string   { return e.Verdict.Rule }
func (e *DeniedError) Unwrap() error   { return fs.ErrPermission }
func (e *ConflictError) Error() string { return "conflict" }

type Entry interface {
	Path() string
	Type() fs.FileMode
	Open() (io.ReadCloser, error)
	Use()
}
type Staged struct {
	Set          workspace.ChangeSet
	Verdict      policy.Verdict
	Dropped      []policy.Verdict
	DroppedCount int
}
type Journal interface {
	Intend(context.Context, workspace.ChangeSet) error
	Applied(ctx context.Context, set workspace.ChangeSet, files []workspace.Change) error
}

func New(Config) (*Gate, error)                                   { return nil, errTodo }
func (g *Gate) Mounts() []MountInfo                               { return nil }
func (g *Gate) InState(path string) bool                          { return false }
func (g *Gate) Open(context.Context, Session) (*Workspace, error) { return nil, errTodo }
func (w *Workspace) Close() error                                 { return errTodo }
func (w *Workspace) Narrow(*rules.Set) *Workspace                 { return w }
func (w *Workspace) Judge(context.Context, policy.Op, string) (policy.Verdict, error) {
	return policy.Verdict{}, errTodo
}
func (w *Workspace) MayAsk(policy.Op) bool { return true }
func (w *Workspace) View(Reads) *View      { return nil }
func (w *Workspace) Apply(ctx context.Context, set workspace.ChangeSet, approved bool, j Journal) error {
	return errTodo
}
func (w *Workspace) Recover(context.Context, workspace.ChangeSet, Journal) ([]string, error) {
	return nil, errTodo
}
func (w *Workspace) Keep(context.Context, string, []byte, Journal) error    { return errTodo }
func WithView(ctx context.Context, _ *View) context.Context                 { return ctx }
func ViewFrom(context.Context) *View                                        { return nil }
func (v *View) Stat(context.Context, string) (backend.Info, error)          { return backend.Info{}, errTodo }
func (v *View) ReadDir(context.Context, string) ([]backend.Info, error)     { return nil, errTodo }
func (v *View) Open(context.Context, string) (io.ReadCloser, error)         { return nil, errTodo }
func (v *View) Walk(context.Context, string, func(Entry) error) error       { return errTodo }
func (v *View) Write(context.Context, string, io.Reader) error              { return errTodo }
func (v *View) Remove(context.Context, string) error                        { return errTodo }
func (v *View) Stage(context.Context, string, fs.FileMode, io.Reader) error { return errTodo }
func (v *View) StageRemove(context.Context, string) error                   { return errTodo }
func (v *View) Discard()                                                    {}
func (v *View) Judge(context.Context, policy.Op, string) (policy.Verdict, error) {
	return policy.Verdict{}, errTodo
}
func (v *View) Verdict() policy.Verdict              { return policy.Verdict{} }
func (v *View) Touched() []string                    { return nil }
func (v *View) Seal(context.Context) (Staged, error) { return Staged{}, errTodo }
func Changes(context.Context, storage.Blobs, workspace.ChangeSet) iter.Seq2[workspace.Change, error] {
	return nil
}
func Compose(context.Context, storage.Blobs, []workspace.ChangeSet) (workspace.ChangeSet, error) {
	return workspace.ChangeSet{}, errTodo
}
func Invert(context.Context, storage.Blobs, workspace.ChangeSet) (workspace.ChangeSet, error) {
	return workspace.ChangeSet{}, errTodo
}
func Diff(context.Context, storage.Blobs, workspace.Change) (string, error) { return "", errTodo }

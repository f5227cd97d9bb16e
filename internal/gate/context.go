package gate

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"time"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/workspace"
)

type viewKey struct{}

// WithView returns a context that carries v, for [ViewFrom] and [workspace.From].
func WithView(ctx context.Context, v *View) context.Context {
	return workspace.NewContext(context.WithValue(ctx, viewKey{}, v), toolFiles{v})
}

// ViewFrom returns the context's view, or nil outside a call.
func ViewFrom(ctx context.Context) *View {
	v, _ := ctx.Value(viewKey{}).(*View)
	return v
}

// toolFiles is the subset of a view that custom tools can use.
type toolFiles struct{ view *View }

func (t toolFiles) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	return t.view.Open(ctx, t.view.Unalias(ctx, path))
}

func (t toolFiles) ReadFile(ctx context.Context, path string) ([]byte, error) {
	r, err := t.view.Open(ctx, t.view.Unalias(ctx, path))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func (t toolFiles) ReadDir(ctx context.Context, path string) ([]fs.DirEntry, error) {
	infos, err := t.view.ReadDir(ctx, t.view.Unalias(ctx, path))
	if err != nil {
		return nil, err
	}
	entries := make([]fs.DirEntry, len(infos))
	for i, info := range infos {
		entries[i] = fs.FileInfoToDirEntry(fileInfo{info})
	}
	return entries, nil
}

func (t toolFiles) WriteFile(ctx context.Context, path string, data []byte) error {
	return t.view.Write(ctx, t.view.Unalias(ctx, path), bytes.NewReader(data))
}

func (t toolFiles) Remove(ctx context.Context, path string) error {
	return t.view.Remove(ctx, t.view.Unalias(ctx, path))
}

type fileInfo struct{ info backend.Info }

func (f fileInfo) Name() string       { return f.info.Name }
func (f fileInfo) Size() int64        { return f.info.Size }
func (f fileInfo) Mode() fs.FileMode  { return f.info.Mode }
func (f fileInfo) ModTime() time.Time { return f.info.ModTime }
func (f fileInfo) IsDir() bool        { return f.info.Mode.IsDir() }
func (fileInfo) Sys() any             { return nil }

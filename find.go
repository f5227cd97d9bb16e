package paddock

import (
	"context"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/tools/search"
)

// FindFiles returns the paths of the first limit files below a folder, in order. It leaves
// out .git, and what the rules hide or a .gitignore excludes.
func (w *Workspace) FindFiles(ctx context.Context, dir string, limit int) ([]string, error) {
	if limit <= 0 {
		return nil, nil
	}
	found, err := search.Glob(ctx, w.files.View(gate.RecordInterrupts), search.Scope{Root: dir}, limit)
	return convert(found.Files, func(file search.File) string { return file.Path }), publicError(err)
}

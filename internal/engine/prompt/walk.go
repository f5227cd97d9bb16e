package prompt

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/backend"
)

// unsearched names the folders that are large, and never hold a project's own instructions.
var unsearched = []string{".git", "node_modules", ".venv", "__pycache__"}

// walk calls visit for root and the folders below it, the shallowest first, and
// goes into a folder if visit returns true. Unlike the gate's walk it follows
// links, with which projects share skills and rules. It calls skip for each folder
// that it has to leave out.
func walk(ctx context.Context, view *reader, root string, skip func(dir string, why error), visit func(dir string, entries []backend.Info) bool) {
	level, visited := []string{root}, 0
	for depth := 0; len(level) > 0; depth++ {
		var next []string
		for _, dir := range level {
			if visited++; depth > maxDepth || visited > maxFolders {
				skip(dir, fmt.Errorf("the search of %s ended here, at its limit of %d levels or %d folders: list this folder itself", root, maxDepth, maxFolders))
				return
			}
			entries, err := view.ReadDir(ctx, dir)
			if err != nil {
				skip(dir, err)
			}
			if err != nil || !visit(dir, entries) {
				continue
			}
			for _, entry := range entries {
				if name := path.Join(dir, entry.Name); !slices.Contains(unsearched, entry.Name) && mayBeFolder(ctx, view, name, entry) {
					next = append(next, name)
				}
			}
		}
		level = next
	}
}

// mayBeFolder is true for a broken link too, so that listing it reports the cause.
func mayBeFolder(ctx context.Context, view *reader, name string, entry backend.Info) bool {
	if entry.Mode&fs.ModeSymlink == 0 || isMarkdown(name) {
		return entry.Mode.IsDir()
	}
	info, err := view.Stat(ctx, name)
	return err != nil || info.Mode.IsDir()
}

func isMarkdown(name string) bool { return strings.EqualFold(path.Ext(name), ".md") }

// findMarkdown returns the paths of the Markdown files below root, sorted.
func findMarkdown(ctx context.Context, view *reader, root string, skip func(dir string, why error)) (files []string) {
	walk(ctx, view, root, skip, func(dir string, entries []backend.Info) bool {
		for _, entry := range entries {
			if isMarkdown(entry.Name) && !entry.Mode.IsDir() && !strings.HasPrefix(entry.Name, ".") {
				files = append(files, path.Join(dir, entry.Name))
			}
		}
		return true
	})
	slices.Sort(files)
	return files
}

package server

import (
	"testing"

	"github.com/paddock/paddock/workspace"
)

func TestAnEventNamesTheFileToOpen(t *testing.T) {
	file, dir := &workspace.Node{Kind: workspace.File}, &workspace.Node{Kind: workspace.Dir}
	for want, preview := range map[string][]workspace.Change{
		"/d/a": {{Path: "/d", After: dir}, {Path: "/gone", Before: file}, {Path: "/d/a", After: file}, {Path: "/d/b", After: file}},
		"":     {{Path: "/large_tool_results/1", After: file}, {Path: "/conversation_history/1", After: file}},
	} {
		var got string
		for _, change := range withOneFile(&workspace.ChangeSet{Preview: preview}).Preview {
			got += change.Path
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

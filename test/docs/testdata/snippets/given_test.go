// Package snippets holds the helpers that the manual's Go blocks use.
package snippets

import (
	"context"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
)

func run(t *testing.T, block func(ctx context.Context, model llm.Model, dataDir, projectDir string) error) {
	model := script.New(
		script.Step{Calls: []script.Call{{Name: "write_file", Args: map[string]any{"file_path": "/reports/kase.md", "content": "Clear."}}}},
		script.Step{Text: "Filed."},
	)
	if err := block(t.Context(), model, t.TempDir(), t.TempDir()); err != nil {
		t.Fatal(err)
	}
}

func newEmptyBackend(t *testing.T) backend.Backend { return backend.Disk(t.TempDir()) }

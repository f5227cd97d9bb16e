package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/testenv"
)

// TestEditorProtocol drives paddock acp with the protocol's official client.
func TestEditorProtocol(t *testing.T) {
	testenv.SkipIfShort(t, "starts Node")
	t.Parallel()
	const dir, suite = "../../acp/testdata", "editor.test.js"
	node := testenv.Program(t, "node")
	if missing(filepath.Join(dir, "node_modules")) {
		testenv.Missing(t, "the protocol's client is not installed: run npm ci in acp/testdata")
	}
	for _, name := range []string{suite, "editor.js"} {
		if _, err := os.ReadFile(filepath.Join(dir, name)); err != nil { // so that go test notices a change
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, node, suite)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
}

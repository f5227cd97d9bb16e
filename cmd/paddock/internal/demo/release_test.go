package demo_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/demo"
	"github.com/paddock/paddock/store"
)

// The web UI's tests run the commit.
func TestReleaseMasksTheTokenWithoutGit(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", t.TempDir())
	agent, intro, err := demo.Release(t.Context(), dir, nil, store.Memory())
	if err != nil {
		t.Fatal(err)
	}
	if len(intro.Prompts) != 1 || !strings.Contains(intro.Description, "skips the held commit, because git") {
		t.Errorf("the introduction is %+v", intro)
	}
	run, err := agent.Start(t.Context(), paddock.Request{Prompt: intro.Prompts[0]})
	if err == nil {
		_, err = run.Wait()
	}
	if err != nil {
		t.Fatal(err)
	}
	thread, err := agent.Thread(t.Context(), run.Thread())
	if err != nil {
		t.Fatal(err)
	}
	onDisk, _ := os.ReadFile(filepath.Join(dir, "deploy.log"))
	if read := thread.Messages[2].Text(); !strings.Contains(string(onDisk), "tok_") || strings.Contains(read, "tok_") || !strings.Contains(read, "DEPLOY_TOKEN") {
		t.Errorf("the model read %q", read)
	}
}

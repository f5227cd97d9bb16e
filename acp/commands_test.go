package acp

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
)

// A commandWatcher is an editor that passes on the commands that it is offered.
type commandWatcher struct {
	sdk.Client
	offered chan []sdk.AvailableCommand
}

func (w commandWatcher) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	if update := n.Update.AvailableCommandsUpdate; update != nil {
		w.offered <- update.AvailableCommands
	}
	return nil
}

func TestCustomCommandsAreAnnouncedAndRun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{"triage.md": "---\nargument-hint: [issue]\n---\nTriage $0.", "undo.md": "Hidden by the session's own."} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	seen := make(chan string, 1)
	agent, err := paddock.New(paddock.Config{
		Model: script.New(script.Step{Text: "Done."}), Mounts: []backend.Mount{{Path: "/w", Backend: backend.Disk(dir)}}, Commands: []string{"/w"},
		Middleware: []paddock.Middleware{{Model: func(next paddock.ModelFunc) paddock.ModelFunc {
			return func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
				seen <- req.Messages[0].Text()
				return next(ctx, req, emit)
			}
		}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	editor := commandWatcher{offered: make(chan []sdk.AvailableCommand, 1)}
	conn := connect(t, agent, editor)
	opened, err := conn.NewSession(t.Context(), sdk.NewSessionRequest{Cwd: dir, McpServers: []sdk.McpServer{}})
	if err == nil {
		_, err = conn.Prompt(t.Context(), sdk.PromptRequest{SessionId: opened.SessionId, Prompt: []sdk.ContentBlock{sdk.TextBlock("/triage 4711")}})
	}
	if err != nil {
		t.Fatal(err)
	}
	if text := <-seen; text != "Triage 4711." {
		t.Errorf("the model saw %q", text)
	}
	offered := <-editor.offered
	last := offered[len(offered)-1]
	if last.Name != "triage" || last.Input.Unstructured.Hint != "[issue]" || slices.ContainsFunc(offered[1:], func(c sdk.AvailableCommand) bool { return c.Name == "undo" }) {
		t.Errorf("the editor was offered %+v", offered)
	}
}

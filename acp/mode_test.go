package acp

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
)

// An editorSession is a new session in an editor that chooses the first option of every request.
type editorSession struct {
	*testing.T
	sdk.NewSessionResponse
	agent *paddock.Agent
	conn  *sdk.ClientSideConnection
}

func newEditorSession(t *testing.T, cfg paddock.Config) editorSession {
	return newEditorSessionIn(t, t.TempDir(), cfg)
}

func newEditorSessionIn(t *testing.T, dir string, cfg paddock.Config) editorSession {
	agent, err := paddock.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	s := editorSession{T: t, agent: agent, conn: connect(t, agent, new(approver))}
	if s.NewSessionResponse, err = s.conn.NewSession(t.Context(), sdk.NewSessionRequest{Cwd: dir, McpServers: []sdk.McpServer{}}); err != nil {
		t.Fatal(err)
	}
	return s
}

// prompt sends a prompt, and returns all of the thread's tool results.
func (s editorSession) prompt(text string) (results []string) {
	s.Helper()
	if _, err := s.conn.Prompt(s.Context(), sdk.PromptRequest{SessionId: s.SessionId, Prompt: []sdk.ContentBlock{sdk.TextBlock(text)}}); err != nil {
		s.Fatal(err)
	}
	thread, err := s.agent.Thread(s.Context(), string(s.SessionId))
	if err != nil {
		s.Fatal(err)
	}
	for _, m := range thread.Messages {
		if m.Role == llm.Tool {
			results = append(results, m.Text())
		}
	}
	return results
}

func (s editorSession) setMode(mode sdk.SessionModeId) error {
	_, err := s.conn.SetSessionMode(s.Context(), sdk.SetSessionModeRequest{SessionId: s.SessionId, ModeId: mode})
	return err
}

func TestAnEditorChoosesTheMode(t *testing.T) {
	t.Parallel()
	write := script.Call{Name: "write_file", Args: map[string]string{"file_path": "/a", "content": "x"}}
	s := newEditorSession(t, paddock.Config{Model: script.New(script.Step{Calls: []script.Call{write}}, script.Step{Text: "Done."})})
	if s.Modes.CurrentModeId != "default" || len(s.Modes.AvailableModes) != 3 || s.setMode("yolo") == nil {
		t.Errorf("the modes are %+v, or an unknown one was taken", s.Modes)
	}
	for i, mode := range []sdk.SessionModeId{"plan", "default", "plan"} { // the first is chosen before the thread exists
		if err := s.setMode(mode); err != nil {
			t.Fatal(err)
		}
		if result := s.prompt("go")[i]; strings.Contains(result, "plan mode") != (mode == "plan") {
			t.Errorf("in %s, the result is %q", mode, result)
		}
	}
	loaded, err := s.conn.LoadSession(t.Context(), sdk.LoadSessionRequest{SessionId: s.SessionId, Cwd: t.TempDir(), McpServers: []sdk.McpServer{}})
	if err != nil || loaded.Modes.CurrentModeId != "plan" {
		t.Errorf("loading gave %+v, %v", loaded.Modes, err)
	}
}

func TestAnEditorAnswersQuestions(t *testing.T) {
	t.Parallel()
	s := newEditorSession(t, paddock.Config{AskUser: true, Model: script.New(script.Step{Calls: []script.Call{
		{Name: "ask_user", Args: map[string]any{"question": "Which?", "options": []string{"red", "blue"}}},
		{Name: "ask_user", Args: map[string]any{"question": "Why?"}},
	}}, script.Step{Text: "Done."})})
	if results := s.prompt("go"); !slices.Equal(results, []string{"red"}) {
		t.Fatalf("after choosing an option, the results are %q", results)
	}
	if results := s.prompt("It is warm."); !slices.Equal(results, []string{"red", "It is warm."}) {
		t.Errorf("after typing an answer, the results are %q", results)
	}
}

func TestTheLatestModeHoldsAfterARefusedPrompt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "empty.md"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	write := script.Call{Name: "write_file", Args: map[string]string{"file_path": "/a", "content": "x"}}
	s := newEditorSessionIn(t, dir, paddock.Config{
		Model:  script.New(script.Step{Calls: []script.Call{write}}, script.Step{Text: "Done."}),
		Mounts: []backend.Mount{{Path: "/c", Backend: backend.Disk(dir)}}, Commands: []string{"/c"},
	})
	first := s.setMode("accept-edits")
	_, refusal := s.conn.Prompt(t.Context(), sdk.PromptRequest{SessionId: s.SessionId, Prompt: []sdk.ContentBlock{sdk.TextBlock("/empty")}})
	if err := errors.Join(first, s.setMode("plan")); err != nil || refusal == nil {
		t.Fatalf("the modes gave %v, and the prompt %v", err, refusal)
	}
	if result := s.prompt("go")[0]; !strings.Contains(result, "plan mode") {
		t.Errorf("in plan mode, the result is %q", result)
	}
}

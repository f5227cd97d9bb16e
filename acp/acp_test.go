package acp

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// The whole protocol is tested with the official client, in testdata. The tests of
// cmd/paddock run that suite.

// connect serves an agent to an editor, as the user ann, until the test ends.
func connect(t *testing.T, agent *paddock.Agent, editor sdk.Client) *sdk.ClientSideConnection {
	in, toAgent := io.Pipe()
	fromAgent, out := io.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { out.CloseWithError(Serve(t.Context(), agent, in, out, Options{User: "ann"})) })
	t.Cleanup(func() { toAgent.Close(); serving.Wait() })
	return sdk.NewClientSideConnection(editor, toAgent, fromAgent)
}

func TestHostPathFollowsTheDeepestMount(t *testing.T) {
	dir := t.TempDir()
	m := mounts{{Path: "/"}, {Path: "/w", HostDir: dir}, {Path: "/w/memory"}}
	for name, want := range map[string]string{
		"/w": dir, "/w/x/../a b": filepath.Join(dir, "a b"), "/w/memory.md": filepath.Join(dir, "memory.md"),
		"/w/memory/a": "", "/wide": "", "/w/../../etc": "",
	} {
		if got, ok := m.hostPath(name); ok != (want != "") || ok && got != want {
			t.Errorf("%s is at %q (%v), want %q", name, got, ok, want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	if got := fenced("a\n````\n![x](y)\n"); got != "`````\na\n````\n![x](y)\n`````" {
		t.Errorf("got %q", got)
	}
	if got := oneLine("ls\nrm \u202e"); got != `"ls\nrm \u202e"` {
		t.Errorf("got %s", got)
	}
}

func TestServeReportsAnOversizedMessage(t *testing.T) {
	agent, err := paddock.New(paddock.Config{Model: script.New()})
	if err != nil {
		t.Fatal(err)
	}
	err = Serve(t.Context(), agent, strings.NewReader(strings.Repeat("x", 11<<20)), io.Discard, Options{})
	if err == nil || !strings.Contains(err.Error(), "10 MiB") {
		t.Errorf("got %v", err)
	}
}

// An approver is an editor that allows everything once.
type approver struct {
	sdk.Client
	mu      sync.Mutex
	asked   sdk.RequestPermissionRequest
	running string
}

func (a *approver) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if update := n.Update.ToolCallUpdate; update != nil && update.Status == sdk.PatchSet(sdk.ToolCallStatusInProgress) {
		content, _ := update.Content.Value()
		a.running = content[0].Content.Content.Text.Text
	}
	return nil
}

func (a *approver) RequestPermission(_ context.Context, req sdk.RequestPermissionRequest) (sdk.RequestPermissionResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asked = req
	return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeSelected(req.Options[0].OptionId)}, nil
}

func TestACommandsOutputAndHeldWritesAreShown(t *testing.T) {
	if _, err := sandbox.Probe(t.Context(), sandbox.Config{}); err != nil {
		testenv.Missing(t, err.Error())
	}
	dir := t.TempDir()
	command := map[string]string{"command": "echo running; for i in $(seq 60); do echo $i > f$i; done; touch locked; exit 3"}
	agent, err := paddock.New(paddock.Config{
		Model:  script.New(script.Step{Calls: []script.Call{{Name: "execute", Args: command}}}, script.Step{Text: "Done."}),
		Mounts: []backend.Mount{{Path: "/w", Backend: backend.Disk(dir)}},
		Permissions: []policy.Rule{
			{Ops: policy.Write, Paths: []string{"/w/locked"}, Mode: policy.Deny},
			{Ops: policy.Write, Paths: []string{"/w/**"}, Mode: policy.Interrupt},
		},
		Sandbox: &sandbox.Config{Workdir: "/w"},
	})
	if err != nil {
		t.Fatal(err)
	}
	editor := new(approver)
	conn := connect(t, agent, editor)
	opened, err := conn.NewSession(t.Context(), sdk.NewSessionRequest{Cwd: dir, McpServers: []sdk.McpServer{}})
	if err == nil {
		_, err = conn.Prompt(t.Context(), sdk.PromptRequest{SessionId: opened.SessionId, Prompt: []sdk.ContentBlock{sdk.TextBlock("go")}})
	}
	if err != nil {
		t.Fatal(err)
	}
	editor.mu.Lock()
	defer editor.mu.Unlock()
	content, _ := editor.asked.ToolCall.Content.Value()
	why, rest := content[0].Content.Content.Text.Text, content[len(content)-1].Content.Content.Text.Text
	if !strings.Contains(editor.running, "running") || !strings.Contains(why, "held back") || !strings.Contains(rest, "40 more changes") {
		t.Errorf("the editor saw %q, %q and %q", editor.running, why, rest)
	}
	output := content[1].Content.Content.Text.Text
	if !strings.Contains(why, "Exit code: 3") || !strings.Contains(why, "/w/locked, by rule 1") || !strings.Contains(output, "│ running") {
		t.Errorf("the reviewer saw the outcome %q and the output %q", why, output)
	}
	if written, _ := filepath.Glob(filepath.Join(dir, "f*")); len(written) != 60 || len(editor.asked.Options) != 2 {
		t.Errorf("%d files were written, after the options %v", len(written), editor.asked.Options)
	}
}

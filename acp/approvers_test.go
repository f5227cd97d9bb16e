package acp

import (
	"context"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
)

// A listener is an [approver] that also passes on what the agent says.
type listener struct {
	approver
	said chan string
}

func (l *listener) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	if chunk := n.Update.AgentMessageChunk; chunk != nil {
		l.said <- chunk.Content.Text.Text
	}
	return nil
}

func TestARequesterIsToldWhoMustApprove(t *testing.T) {
	agent, err := paddock.New(paddock.Config{
		Model:       script.New(script.Step{Calls: []script.Call{{Name: "write_file", Args: map[string]string{"file_path": "/a", "content": "x"}}}}),
		Permissions: []policy.Rule{{Ops: policy.Write, Paths: []string{"/a"}, Mode: policy.Interrupt, Approvers: &policy.Approvers{Users: []string{"ann", "bob"}}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	editor := &listener{said: make(chan string, 100)}
	conn := connect(t, agent, editor)
	opened, err := conn.NewSession(t.Context(), sdk.NewSessionRequest{Cwd: t.TempDir(), McpServers: []sdk.McpServer{}})
	if err == nil {
		_, err = conn.Prompt(t.Context(), sdk.PromptRequest{SessionId: opened.SessionId, Prompt: []sdk.ContentBlock{sdk.TextBlock("go")}})
	}
	if err != nil {
		t.Fatal(err)
	}
	if thread, err := agent.Thread(t.Context(), string(opened.SessionId)); err != nil || thread.Interrupt == nil {
		t.Fatalf("the thread is not paused: %v", err)
	}
	for text := range editor.said {
		if strings.Contains(text, "Approvals: 0 of 1, from ann, bob") {
			break
		}
	}
	editor.mu.Lock()
	defer editor.mu.Unlock()
	if editor.asked.Options != nil {
		t.Errorf("the requester was offered %v", editor.asked.Options)
	}
}

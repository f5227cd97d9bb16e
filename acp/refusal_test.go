package acp

import (
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/provider/providertest"
)

func TestARefusalIsAStopReason(t *testing.T) {
	agent, err := paddock.New(paddock.Config{Model: providertest.Func(providertest.Refuse)})
	if err != nil {
		t.Fatal(err)
	}
	conn := connect(t, agent, new(approver))
	opened, err := conn.NewSession(t.Context(), sdk.NewSessionRequest{Cwd: t.TempDir(), McpServers: []sdk.McpServer{}})
	if err != nil {
		t.Fatal(err)
	}
	ended, err := conn.Prompt(t.Context(), sdk.PromptRequest{SessionId: opened.SessionId, Prompt: []sdk.ContentBlock{sdk.TextBlock("go")}})
	if err != nil || ended.StopReason != sdk.StopReasonRefusal {
		t.Errorf("got %+v, %v", ended, err)
	}
}

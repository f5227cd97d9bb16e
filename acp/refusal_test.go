package acp

import (
	"io"
	"sync"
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
	in, toAgent := io.Pipe()
	fromAgent, out := io.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { out.CloseWithError(Serve(t.Context(), agent, in, out, Options{})) })
	defer serving.Wait()
	defer toAgent.Close()

	conn := sdk.NewClientSideConnection(new(approver), toAgent, fromAgent)
	opened, err := conn.NewSession(t.Context(), sdk.NewSessionRequest{Cwd: t.TempDir(), McpServers: []sdk.McpServer{}})
	if err != nil {
		t.Fatal(err)
	}
	ended, err := conn.Prompt(t.Context(), sdk.PromptRequest{SessionId: opened.SessionId, Prompt: []sdk.ContentBlock{sdk.TextBlock("go")}})
	if err != nil || ended.StopReason != sdk.StopReasonRefusal {
		t.Errorf("got %+v, %v", ended, err)
	}
}

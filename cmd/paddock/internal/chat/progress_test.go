package chat

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
)

// A wordyModel reports a full window with its first reply. It then writes a summary, and fails.
type wordyModel struct{ replies int }

func (*wordyModel) Info() llm.Info { return llm.Info{Name: "test:wordy", ContextWindow: 50_000} }

func (m *wordyModel) Generate(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
	switch m.replies++; m.replies {
	case 1:
		return &llm.Message{Calls: []llm.ToolCall{{ID: "1", Name: "ls", Args: []byte(`{"path":"/"}`)}}, Usage: llm.Usage{Input: 49_000}}, nil
	case 2:
		return &llm.Message{Parts: []llm.Part{llm.Text("A summary.")}}, nil
	}
	return nil, io.ErrUnexpectedEOF
}

func TestTheContextShrinksAtASummaryDuringARun(t *testing.T) {
	agent, err := paddock.New(paddock.Config{Model: new(wordyModel)})
	if err != nil {
		t.Fatal(err)
	}
	defer agent.Close()
	s := newScreen(strings.NewReader(""), io.Discard, func() {}, modeKeys{})
	s.program.Kill() // what is sent to it is discarded
	var transcript strings.Builder
	p := newProgress(s, nil, agent.Info())
	p.printer.Out, p.printer.Replies, p.promptShown = &transcript, nil, true
	run, err := agent.Start(t.Context(), paddock.Request{Thread: "t", Prompt: "go"})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = p.follow(t.Context(), run, func(ctx context.Context) (*paddock.Thread, error) { return agent.Thread(ctx, "t") })
	if !strings.Contains(transcript.String(), "summarised") || p.context == 0 || p.context > 10_000 {
		t.Errorf("the context is %d tokens after:\n%s", p.context, &transcript)
	}
}

package vendors

import (
	"encoding/json"
	"testing"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
)

const (
	key   = "example"
	turns = 3
)

var (
	image = llm.Image("image/png", []byte("\x89PNG\r\n\x1a\n and so on"))
	tools = []llm.ToolSpec{
		{Name: "ls", Description: "Lists a folder.", Schema: json.RawMessage(
			`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"],"additionalProperties":false}`)},
		{Name: "screenshot", Description: "Shows the screen."},
	}
)

func looking(*llm.Request) *llm.Message {
	return &llm.Message{Parts: []llm.Part{llm.Text("Looking.")}, Calls: []llm.ToolCall{
		{Name: "ls", Args: []byte(`{"path":"/"}`)}, {Name: "screenshot", Args: []byte(`{}`)},
	}}
}

// serve starts a server that answers every request with some text and two calls.
func serve(t *testing.T, api providertest.API, thinking bool) *providertest.Server {
	return providertest.Start(t, providertest.Config{API: api, Key: key, Thinking: thinking, Model: providertest.Func(looking)})
}

// request holds a conversation with a local server through the model that
// connect returns, and returns the body of the last request. That request has
// a system prompt, tools, images, calls, and results that succeeded and failed.
// If thinking is set, it also has the reasoning that the server sent earlier.
func request(t *testing.T, api providertest.API, thinking bool, connect func(url string) (llm.Model, error)) string {
	t.Helper()
	server := serve(t, api, thinking)
	model, err := connect(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	req := &llm.Request{System: "Be brief.", Tools: tools, MaxOutput: 4000, Messages: []*llm.Message{
		{Role: llm.User, Parts: []llm.Part{llm.Text("What is this?"), image}},
	}}
	for range turns {
		reply, err := model.Generate(t.Context(), req, nil)
		if err != nil {
			t.Fatal(err)
		}
		req.Messages = append(req.Messages, reply,
			&llm.Message{Role: llm.Tool, CallID: reply.Calls[0].ID, Parts: []llm.Part{llm.Text("no such folder")}, Failed: true},
			&llm.Message{Role: llm.Tool, CallID: reply.Calls[1].ID, Parts: []llm.Part{llm.Text("the screen"), image}},
			&llm.Message{Role: llm.User, Parts: []llm.Part{llm.Text("Go on.")}},
		)
	}
	return string(server.Stats().LastBody)
}

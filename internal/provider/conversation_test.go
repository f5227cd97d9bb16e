package provider_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/openai"
)

func twoCalls(*llm.Request) *llm.Message {
	reply := textMessage(llm.Assistant, "Looking, Zoë.")
	reply.Calls = []llm.ToolCall{{Name: "ls", Args: []byte(`{"path":"/é"}`)}, {Name: "read_file", Args: []byte(`{}`)}}
	return reply
}

func count(messages []*llm.Message, kind llm.PartKind) (n int) {
	for _, message := range messages {
		for _, part := range message.Parts {
			if part.Kind == kind {
				n++
			}
		}
	}
	return n
}

func TestToolTurn(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		var seen *llm.Request
		model, server := start(t, providertest.Config{API: api, Key: key, Thinking: true, Model: providertest.Func(func(req *llm.Request) *llm.Message {
			seen = req
			return twoCalls(req)
		})})
		history := []*llm.Message{textMessage(llm.User, `say "hi"`)}
		reply, shown, err := try(t, model, history...)
		if err != nil {
			t.Fatal(err)
		}
		if got := summary(reply); got != `Looking, Zoë. ls{"path":"/é"} read_file{}` || reply.Parts[0].Text != providertest.Thought {
			t.Errorf("reply = %s, %v", got, reply.Parts)
		}
		if shown.text != reply.Text() || shown.reasoning != providertest.Thought || shown.args != `ls{"path":"/é"}read_file{}` {
			t.Errorf("streamed %+v", shown)
		}
		if u := reply.Usage; u.Input == 0 || u.Output == 0 || u.CacheRead != u.Input/2 {
			t.Errorf("usage = %+v", u)
		}

		// A new process continues from the stored reply, one of whose IDs the agent has replaced.
		reply = ask(t, model, history...)
		reply.Calls[0].ID = "replaced"
		history = append(history, withResults(reply, llm.Text("a picture"), llm.Image("image/jpeg", png))...)
		history[2].Failed = true
		ask(t, adapter(t, api, openai.Config{BaseURL: server.URL, Images: true}), history...)
		got := seen.Messages
		if seen.System != "Be brief." || got[0].Text() != `say "hi"` || summary(got[1]) != summary(reply) || got[1].Calls[0].ID != "replaced" ||
			got[1].Parts[0].Text != providertest.Thought || !got[2].Failed || got[3].Failed || count(got, llm.ImagePart) != 2 || server.Stats().Stale > 0 {
			t.Errorf("the server got %s", server.Stats().LastBody)
		}
		if api == providertest.Responses && !bytes.Contains(server.Stats().LastBody, []byte(`"phase":"commentary"`)) {
			t.Error("the phase was not sent back")
		}
	})
}

// anyHistory generates conversations with odd content, and with the reasoning of every provider.
func anyHistory(t *testing.T) *rapid.Generator[[]*llm.Message] {
	natives := []*llm.Native{nil}
	for _, api := range apis {
		model, _ := start(t, providertest.Config{API: api, Thinking: true, Model: providertest.Func(twoCalls)})
		natives = append(natives, ask(t, model).Native)
	}
	parts := rapid.SliceOfN(rapid.SampledFrom([]llm.Part{
		llm.Text(""), llm.Text(" \n"), llm.Text("a \"b\" [\\"), llm.Text("\xff\x00["), {Kind: llm.ReasoningPart, Text: "hm"},
		llm.Image("image/png", png), llm.Image("image/png", nil), llm.Image("application/zip", []byte("PK\x03\x04")),
	}), 0, 3)
	return rapid.Custom(func(t *rapid.T) (history []*llm.Message) {
		for i := range rapid.IntRange(0, 6).Draw(t, "turns") {
			message := &llm.Message{Role: rapid.SampledFrom([]llm.Role{llm.User, llm.Assistant}).Draw(t, "role"), Parts: parts.Draw(t, "parts")}
			if message.Role == llm.Assistant {
				message.Native = rapid.SampledFrom(natives).Draw(t, "native")
				for j := range rapid.IntRange(0, 2).Draw(t, "calls") {
					message.Calls = append(message.Calls, llm.ToolCall{
						ID:   rapid.SampledFrom([]string{"", "functions.ls:", "é ", strings.Repeat("x", 80)}).Draw(t, "id") + fmt.Sprint(i*2+j),
						Name: rapid.SampledFrom([]string{"ls", "", "multi.tool use", strings.Repeat("n", 99)}).Draw(t, "name"),
						Args: []byte(rapid.SampledFrom([]string{"", "{}", "{\n\"a\": 1}", "[", "null"}).Draw(t, "args")),
					})
				}
			}
			history = append(history, withResults(message, parts.Draw(t, "result")...)...)
		}
		return history
	})
}

func TestAnyHistoryIsValidForEveryProvider(t *testing.T) {
	history := anyHistory(t)
	eachAPI(t, func(t *testing.T, api providertest.API) {
		server := providertest.Start(t, providertest.Config{API: api, Thinking: true, Model: providertest.Func(twoCalls)})
		models := []llm.Model{adapter(t, api, openai.Config{BaseURL: server.URL, Images: true}), adapter(t, api, openai.Config{BaseURL: server.URL})}
		for seed := range 150 {
			if ask(t, models[seed%2], history.Example(seed)...); t.Failed() {
				t.Fatalf("seed %d: %s", seed, server.Stats().LastBody)
			}
		}
	})
}

func TestReasoningGoesOnlyToItsProvider(t *testing.T) {
	eachAPI(t, func(t *testing.T, from providertest.API) {
		model, _ := start(t, providertest.Config{API: from, Thinking: true, Model: providertest.Func(twoCalls)})
		history := append([]*llm.Message{textMessage(llm.User, "hi")}, withResults(ask(t, model))...)
		for _, to := range apis {
			var signed bool // Gemini gets back only a signature, from which the server recovers the reasoning
			other, server := start(t, providertest.Config{API: to, Thinking: to == from, Model: providertest.Func(func(req *llm.Request) *llm.Message {
				signed = count(req.Messages, llm.ReasoningPart) > 0
				return twoCalls(req)
			})})
			ask(t, other, history...)
			if stats := server.Stats(); (signed || bytes.Contains(stats.LastBody, []byte(providertest.Thought))) != (to == from) || stats.Requests != 1 {
				t.Errorf("%s got %s", to, stats.LastBody)
			}
		}
	})
}

func TestStaleThinkingIsRefusedOnlyOnce(t *testing.T) {
	var seen *llm.Request
	model, server := start(t, providertest.Config{API: providertest.Anthropic, Thinking: true, Model: providertest.Func(func(req *llm.Request) *llm.Message {
		seen = req
		return twoCalls(req)
	})})
	history := []*llm.Message{textMessage(llm.User, "hi")}
	for step := range 5 {
		if step == 2 {
			history[0] = textMessage(llm.User, "a summary")
		}
		history = append(history, withResults(ask(t, model, history...))...)
	}
	if stale, kept := server.Stats().Stale, count(seen.Messages, llm.ReasoningPart); stale != 1 || kept != 4 {
		t.Errorf("%d refusals and %d blocks sent back; want 1, and the 4 made since the summary", stale, kept)
	}
}

func TestRefusedImageDoesNotEndTheThread(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		model, server := start(t, providertest.Config{API: api, Intercept: func(n int, w http.ResponseWriter, _ *http.Request) bool {
			if n == 1 {
				http.Error(w, `{"error":{"message":"Could not process image"}}`, http.StatusBadRequest)
			}
			return n == 1
		}})
		prompt := &llm.Message{Role: llm.User, Parts: []llm.Part{llm.Image("image/png", png)}}
		reply, shown, err := try(t, model, prompt)
		if err != nil || len(shown.warnings) != 1 {
			t.Fatalf("got %v and warnings %q", err, shown.warnings)
		}
		ask(t, model, prompt, reply, prompt)
		if body := string(server.Stats().LastBody); strings.Count(body, "cannot view") != 1 || strings.Count(body, "iVBOR") != 1 {
			t.Errorf("want the old image left out and the new one sent: %s", body)
		}
	})
}

func TestEarlyStops(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		for stop, want := range map[llm.Stop]string{llm.StopLength: `Looking, Zoë. ls{"path":"/é"} read_file!`, llm.StopRefusal: "Looking, Zoë. ls! read_file!"} {
			model, _ := start(t, providertest.Config{API: api, Model: providertest.Func(func(req *llm.Request) *llm.Message {
				reply := twoCalls(req)
				reply.Stop = stop
				return reply
			})})
			reply := ask(t, model)
			if summary(reply) != want || reply.Stop != stop {
				t.Errorf("%s: got %s, %q", stop, summary(reply), reply.Stop)
			}
			ask(t, model, withResults(reply)...)
		}
	})
}

func TestWindow(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		model, server := start(t, providertest.Config{API: api, Window: 1000})
		if _, _, err := try(t, model, textMessage(llm.User, strings.Repeat("word ", 1000))); !errors.Is(err, llm.ErrContextOverflow) || server.Stats().Requests != 1 {
			t.Errorf("got %v after %d requests", err, server.Stats().Requests)
		}
		ask(t, model)
	})
}

func TestCacheBreakpoints(t *testing.T) {
	model, server := start(t, providertest.Config{API: providertest.Anthropic, Model: providertest.Func(twoCalls)})
	history := []*llm.Message{textMessage(llm.User, "hi")}
	const mark = `,"cache_control":{"type":"ephemeral"}`
	var previous string
	for range 4 {
		history = append(history, withResults(ask(t, model, history...))...)
		body := strings.ReplaceAll(string(server.Stats().LastBody), mark, "")
		if !strings.HasPrefix(body, previous) {
			t.Fatalf("the prefix changed:\n%s\n%s", previous, body)
		}
		previous = strings.TrimSuffix(body, "]}")
	}
	var marked []bool
	for _, path := range []string{"tools.1", "system.0", "messages.4.content.1", "messages.6.content.1"} {
		marked = append(marked, gjson.GetBytes(server.Stats().LastBody, path+".cache_control").Exists())
	}
	if slices.Contains(marked, false) {
		t.Errorf("breakpoints %v in %s", marked, server.Stats().LastBody)
	}
}

// BenchmarkStep compares a step on cached messages with one on
// fresh copies, which it must encode as a client without a cache would.
func BenchmarkStep(b *testing.B) {
	for _, api := range apis {
		stream := recorded(b, api, twoCalls(nil))
		history := []*llm.Message{textMessage(llm.User, "hi")}
		for i := range 200 {
			reply := &llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: fmt.Sprint("c", i), Name: "ls", Args: []byte(`{"path":"/"}`)}}}
			history = append(history, withResults(reply, llm.Text(strings.Repeat("a line of output\n", 60)))...)
		}
		for _, mode := range []string{"cached", "afresh"} {
			b.Run(string(api)+"/"+mode, func(b *testing.B) {
				model := answering(b, api, http.StatusOK, stream)
				for b.Loop() {
					for i := 0; mode == "afresh" && i < len(history); i++ {
						history[i] = new(*history[i])
					}
					if _, _, err := try(b, model, history...); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

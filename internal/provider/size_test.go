package provider_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
)

// flood returns a body that has head, then item until it has size bytes, then tail. A # in
// item stands for its number.
func flood(head, item, tail string, size int) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		_, err := io.WriteString(w, head)
		for i := 0; err == nil && i*len(item) < size; i++ {
			_, err = io.WriteString(w, strings.Replace(item, "#", strconv.Itoa(i), 1))
		}
		_, _ = io.WriteString(w, tail) // the reader may have given up
		_ = w.Close()
	}()
	return r
}

func TestHugeRepliesAreRefusedInBoundedMemory(t *testing.T) {
	testenv.SkipIfShort(t, "reads replies of many megabytes")
	const anthropic, responses, chat = providertest.Anthropic, providertest.Responses, providertest.Chat
	words := strings.Repeat("word ", 20_000)
	event := func(data string) string { return "data: " + strings.ReplaceAll(data, "@", words) + "\n\n" }
	start := func(block string) string {
		return event(`{"index":0,"type":"content_block_start","content_block":` + block + "}")
	}
	extend := func(delta string) string {
		return event(`{"index":0,"type":"content_block_delta","delta":` + delta + "}")
	}
	chunk := func(delta string) string { return event(`{"choices":[{"delta":` + delta + "}]}") }
	for _, c := range []struct {
		name             string
		api              providertest.API
		head, item, tail string
		megabytes        int
	}{
		{"text", anthropic, start(`{"type":"text"}`), extend(`{"text":"@"}`), "", 150},
		{"reasoning", anthropic, start(`{"type":"thinking"}`), extend(`{"thinking":"@"}`), "", 150},
		{"a signature", anthropic, start(`{"type":"thinking"}`), extend(`{"signature":"@"}`), "", 150},
		{"arguments", anthropic, start(`{"type":"tool_use","name":"ls"}`), extend(`{"partial_json":"@"}`), "", 150},
		{"open blocks", anthropic, "", event(`{"index":#,"type":"content_block_start","content_block":{"other":"@"}}`), "", 150},
		{"whole", anthropic, `{"content":[{"type":"text","text":"`, words, `"}]}`, 150},
		{"whole, of tiny blocks", anthropic, `{"content":[`, strings.Repeat("1,", 50_000), `1]}`, 4},
		{"text", responses, "", event(`{"type":"response.output_text.delta","delta":"@"}`), "", 150},
		{"reasoning", responses, "", event(`{"type":"response.reasoning_text.delta","delta":"@"}`), "", 150},
		{"calls", responses, "", event(`{"type":"response.output_item.done","output_index":#,"item":{"type":"function_call","arguments":"@"}}`), "", 150},
		{"empty items", responses, "", event(`{"type":"response.output_item.added","output_index":#}`), "", 150},
		{"text", chat, "", chunk(`{"content":"@"}`), "", 150},
		{"reasoning", chat, "", chunk(`{"reasoning_content":"@"}`), "", 150},
		{"reasoning details", chat, "", chunk(`{"reasoning_details":[{"type":"reasoning.encrypted","data":"@"}]}`), "", 150},
		{"arguments", chat, "", chunk(`{"tool_calls":[{"index":0,"function":{"arguments":"@"}}]}`), "", 150},
		{"small pieces", chat, "", chunk(`{"content":[` + strings.Repeat(`"`+words[:50]+`",`, 1000) + `"a"]}`), "", 150},
		{"alternating pieces", chat, "", chunk(`{"content":"a","reasoning":"b"}`), "", 150},
		{"signed thoughts", providertest.Gemini, "", geminiChunks("", `{"thought":true,"thoughtSignature":"`+words+`"}`), "", 150},
		{"signed calls", providertest.Gemini, "", geminiChunks("", `{"functionCall":{},"thoughtSignature":"`+words+`"}`), "", 150},
		{"a signature", providertest.Bedrock, "", providertest.Frame("contentBlockDelta", `{"delta":{"reasoningContent":{"signature":"`+words+`"}}}`), "", 150},
		{"one event", chat, `data: {"choices":[{"delta":{"content":"`, words, `"}}]}`, 150},
		{"whole, within the limit on events", chat, `{"choices":[{"message":{"content":"`, words, `"}}]}`, 17},
	} {
		requests := 0
		model := canned(t, c.api, 1, func(*http.Request) (*http.Response, error) {
			requests++
			return &http.Response{StatusCode: http.StatusOK, Body: flood(c.head, c.item, c.tail, c.megabytes<<20)}, nil
		})
		var err error
		peak := testenv.PeakHeap(func() {
			var kept []*llm.Delta // as an observer may
			_, err = model.Generate(t.Context(), &llm.Request{Messages: []*llm.Message{textMessage(llm.User, "hi")}}, func(delta llm.Delta) { kept = append(kept, &delta) })
		})
		t.Logf("%s, %s: %d MB", c.api, c.name, peak>>20)
		if err == nil || !strings.Contains(err.Error(), "the reply is too large") || requests != 1 || peak > 200e6 {
			t.Errorf("%s, %s: %d requests took %d MB and gave %.200v", c.api, c.name, requests, peak>>20, err)
		}
	}
}

func TestTheLongestRealReplyIsAccepted(t *testing.T) {
	testenv.SkipIfShort(t, "reads a reply of 128,000 tokens")
	t.Parallel()
	const tokens = 128_000
	const token = `data: {"choices":[{"delta":{"reasoning":"word ","reasoning_details":[{"type":"reasoning.text","text":"word ","format":"f","index":0}]}}]}` + "\n\n"
	model := canned(t, providertest.Chat, -1, func(*http.Request) (*http.Response, error) {
		return response(http.StatusOK, strings.Repeat(token, tokens)+"data: [DONE]\n\n"), nil
	})
	var emitted strings.Builder
	reply, err := model.Generate(t.Context(), &llm.Request{Messages: []*llm.Message{textMessage(llm.User, "hi")}}, func(delta llm.Delta) { emitted.WriteString(delta.Reasoning) })
	if want := strings.Repeat("word ", tokens); err != nil || reply.Parts[0].Text != want || emitted.String() != want {
		t.Fatalf("%d of %d bytes were emitted, and the error is %v", emitted.Len(), len(want), err)
	}
}

package provider_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/gemini"
	"github.com/paddock/paddock/llm/openai"
)

// geminiChunks returns a stream with one part in each chunk. A reason, if given, ends it.
func geminiChunks(reason string, parts ...string) (stream string) {
	for _, part := range parts {
		stream += `data: {"candidates":[{"content":{"role":"model","parts":[` + part + "]}}]}\r\n\r\n"
	}
	if reason != "" {
		stream += `data: {"candidates":[{"finishReason":"` + reason + "\"}]}\r\n\r\n"
	}
	return stream
}

func TestGeminiFinishReasons(t *testing.T) {
	const half = `{"text":"Half"}`
	for want, reasons := range map[llm.Stop]string{
		"":              "STOP",
		llm.StopLength:  "MAX_TOKENS CONTINUATION",
		llm.StopRefusal: "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII ESCALATION MODEL_ARMOR IMAGE_SAFETY",
	} {
		for reason := range strings.FieldsSeq(reasons) {
			if _, reply, err := attemptsOn(t, providertest.Gemini, 200, geminiChunks(reason, half)); err != nil || reply.Stop != want {
				t.Errorf("%s: got %+v, %v", reason, reply, err)
			}
		}
	}
	for want, reasons := range map[int]string{
		2: "MALFORMED_FUNCTION_CALL MALFORMED_RESPONSE UNEXPECTED_TOOL_CALL OTHER",
		1: "TOO_MANY_TOOL_CALLS MISSING_THOUGHT_SIGNATURE PUP_LIMITED_DISABLED NEWLY_INVENTED",
	} {
		for reason := range strings.FieldsSeq(reasons) {
			attempts, _, err := attemptsOn(t, providertest.Gemini, 200, geminiChunks(reason, half))
			if wantError(t, err, reason); attempts != want {
				t.Errorf("%s: %d attempts", reason, attempts)
			}
		}
	}
	_, _, err := attemptsOn(t, providertest.Gemini, 200, geminiChunks("FINISH_REASON_UNSPECIFIED", half))
	wantError(t, err, "ended before")

	const blocked = `{"promptFeedback":{"blockReason":"JAILBREAK"},"usageMetadata":{"promptTokenCount":9}}`
	for _, body := range []string{blocked, "data: " + blocked} {
		if _, reply, err := attemptsOn(t, providertest.Gemini, 200, body); err != nil || reply.Stop != llm.StopRefusal || reply.Usage.Input != 9 {
			t.Errorf("a blocked prompt gave %+v, %v", reply, err)
		}
	}
}

func TestGeminiErrorsInAStream(t *testing.T) {
	start := geminiChunks("", `{"text":"{Half\n{"}`)
	for _, c := range []struct {
		tail, want string
		attempts   int
	}{
		{"{\n  \"error\": {\n    \"code\": 503,\n    \"message\": \"The model is overloaded.\"\n  }\n}\n", "overloaded", 2},
		{`{"error":{"code":400,"message":"Invalid argument."}}`, "Invalid argument", 1},
		{`data: {"error":{"code":429,"message":"Resource exhausted."}}`, "Resource exhausted", 2},
		{`{"error":{"code":400,"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}`, llm.ErrContextOverflow.Error(), 1},
	} {
		attempts, _, err := attemptsOn(t, providertest.Gemini, 200, start+c.tail)
		if wantError(t, err, c.want); attempts != c.attempts {
			t.Errorf("%s: %d attempts", c.tail, attempts)
		}
	}
}

func TestGeminiRetryDelay(t *testing.T) {
	const limited = `{"error":{"code":429,"message":"You exceeded your current quota.","status":"RESOURCE_EXHAUSTED","details":[
		{"@type":"type.googleapis.com/google.rpc.QuotaFailure"},{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"34.5s"}]}}`
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, _, err := try(t, canned(t, providertest.Gemini, 1, func(*http.Request) (*http.Response, error) { return response(429, limited), nil }))
		if wantError(t, err, "current quota"); time.Since(began) != 34500*time.Millisecond || !errors.Is(err, llm.ErrUnavailable) {
			t.Errorf("waited %v for %v", time.Since(began), err)
		}
	})
}

func TestGeminiSignaturesReturnOnTheirParts(t *testing.T) {
	const (
		ls, signedLs = `{"functionCall":{"args":{},"id":"a","name":"ls"}}`, `{"functionCall":{"args":{},"id":"a","name":"ls"},"thoughtSignature":"AAAA"}`
		second       = `{"functionCall":{"args":{},"id":"b","name":"ls"}}`
		skipped      = `{"functionCall":{"args":{},"id":"a","name":"ls"},"thoughtSignature":"skip_thought_signature_validator"}`
		thought      = `{"text":"Hm.","thought":true,"thoughtSignature":"BBBB"}`
		signedText   = `{"text":"b","thoughtSignature":"CCCC"}`
		signedEnd    = `{"text":"","thoughtSignature":"DDDD"}`
	)
	for want, parts := range map[string][]string{
		signedLs + "," + second:                        {`{"text":"Hm.","thought":true}`, signedLs, second},
		thought + "," + skipped:                        {thought, ls},
		`{"text":"ab"},` + signedEnd:                   {`{"text":"a"}`, `{"text":"b"}`, signedEnd},
		`{"text":"a"},` + signedText + `,{"text":"c"}`: {`{"text":"a"}`, signedText, `{"text":"c"}`},
	} {
		reply := ask(t, answering(t, providertest.Gemini, 200, geminiChunks("STOP", parts...)))
		var body []byte
		ask(t, canned(t, providertest.Gemini, -1, func(r *http.Request) (*http.Response, error) {
			body = must(io.ReadAll(r.Body))
			return response(200, geminiChunks("STOP")), nil
		}), withResults(reply)...)
		if got := gjson.GetBytes(body, "contents.1.parts").Raw; got != "["+want+"]" {
			t.Errorf("sent back %s, want %s", got, want)
		}
	}
}

func TestGeminiRecoversFromARefusedSignature(t *testing.T) {
	t.Parallel()
	model, server := start(t, providertest.Config{API: providertest.Gemini, Thinking: true, Model: providertest.Func(twoCalls)})
	foreign := ask(t, answering(t, providertest.Gemini, 200, geminiChunks("STOP", `{"functionCall":{"name":"ls"},"thoughtSignature":"AAAA"}`)))
	history := withResults(foreign)
	for range 3 {
		history = append(history, withResults(ask(t, model, history...))...)
	}
	stats := server.Stats()
	if stats.Stale != 1 || strings.Count(string(stats.LastBody), "skip_thought") != 1 || strings.Count(string(stats.LastBody), "thoughtSignature") != 3 {
		t.Errorf("%d refusals, and then %s", stats.Stale, stats.LastBody)
	}
}

func TestGeminiTakesAnyToolNameAndNoGIF(t *testing.T) {
	t.Parallel()
	model, server := start(t, providertest.Config{API: providertest.Gemini, Model: providertest.Func(func(req *llm.Request) *llm.Message {
		return &llm.Message{Calls: []llm.ToolCall{{Name: req.Tools[0].Name, Args: []byte(`{}`)}}}
	})})
	gif := llm.Image("image/gif", []byte("GIF89a and so on"))
	req := &llm.Request{Tools: []llm.ToolSpec{{Name: "3d_view"}}, Messages: []*llm.Message{{Role: llm.User, Parts: []llm.Part{gif}}}}
	for range 2 {
		reply, err := model.Generate(t.Context(), req, nil)
		if err != nil || summary(reply) != "3d_view{}" {
			t.Fatalf("got %+v, %v", reply, err)
		}
		req.Messages = append(req.Messages, withResults(reply, gif)...)
	}
	if body := string(server.Stats().LastBody); strings.Count(body, "cannot view") != 2 {
		t.Errorf("sent %s", body)
	}
}

func TestGeminiUsageCountsThoughts(t *testing.T) {
	const whole = `{"candidates":[{"content":{"parts":[{"text":"hi"},{"functionCall":{"name":"ls","args":{"p": 1}}}]},"finishReason":"STOP"}],
		"usageMetadata":{"promptTokenCount":9,"cachedContentTokenCount":4,"candidatesTokenCount":2,"thoughtsTokenCount":5}}`
	reply := ask(t, answering(t, providertest.Gemini, 200, whole))
	if summary(reply) != `hi ls{"p":1}` || reply.Calls[0].ID == "" || reply.Usage != (llm.Usage{Input: 9, Output: 7, CacheRead: 4}) {
		t.Errorf("got %s, %+v", summary(reply), reply)
	}
}

func TestGeminiAddressAndKey(t *testing.T) {
	providertest.IsolateClouds(t)
	check := func(model, wantBase, wantKey string) {
		t.Helper()
		req, _ := sent(t, func(c *http.Client) (llm.Model, error) { return gemini.New(gemini.Config{Model: model, HTTPClient: c}) })
		want := wantBase + ":streamGenerateContent?alt=sse"
		if req.URL.String() != want || req.Header.Get("X-Goog-Api-Key") != wantKey || req.Header.Get("Authorization") != "" {
			t.Errorf("sent %v to %s, want %s", req.Header, req.URL, want)
		}
	}
	t.Setenv("GOOGLE_API_KEY", "other")
	check("models/m", "https://generativelanguage.googleapis.com/v1/models/m", "other")
	setenv(t, "GEMINI_API_KEY", key, "GOOGLE_GEMINI_BASE_URL", "https://provider.invalid/google")
	check("../a?b", "https://provider.invalid/google/v1/models/..%2Fa%3Fb", key)
	t.Setenv("GOOGLE_GEMINI_BASE_URL", "https://provider.invalid/v1beta/")
	check("m", "https://provider.invalid/v1beta/models/m", key)

	server := providertest.Start(t, providertest.Config{API: providertest.Gemini, Key: "another"})
	_, _, err := try(t, adapter(t, providertest.Gemini, openai.Config{BaseURL: server.URL}))
	wantError(t, err, "API key not valid", "check the key in GEMINI_API_KEY")
}

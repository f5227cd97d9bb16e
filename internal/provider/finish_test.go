package provider_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
)

// endingWith returns a stream of api in which some text is followed by reason.
func endingWith(t *testing.T, api providertest.API, reason string) string {
	cut := textMessage(llm.Assistant, "Half")
	cut.Stop = llm.StopLength
	quoted := `"` + reason + `"`
	return strings.NewReplacer(`"max_tokens"`, quoted, `"max_output_tokens"`, quoted, `"length"`, quoted).Replace(recorded(t, api, cut))
}

// attemptsOn returns the outcome of a request to a server that always gives the same answer.
func attemptsOn(t *testing.T, api providertest.API, status int, body string, messages ...*llm.Message) (attempts int, reply *llm.Message, err error) {
	synctest.Test(t, func(t *testing.T) {
		reply, _, err = try(t, canned(t, api, 1, func(*http.Request) (*http.Response, error) {
			attempts++
			return response(status, body), nil
		}), messages...)
	})
	return attempts, reply, err
}

func TestFinishReasons(t *testing.T) {
	t.Parallel()
	for _, api := range []providertest.API{providertest.Anthropic, providertest.Responses, providertest.Chat} {
		for reason, want := range map[string]llm.Stop{"STOP": "", "eos": "", "model_length": llm.StopLength, "sensitive": llm.StopRefusal} {
			if _, reply, err := attemptsOn(t, api, 200, endingWith(t, api, reason)); err != nil || reply.Stop != want {
				t.Errorf("%s, %s: got %+v, %v", api, reason, reply, err)
			}
		}
		for reason, want := range map[string]int{"network_error": 2, "model_context_window_exceeded": 1, "pause_turn": 1, "newly_invented": 1} {
			attempts, _, err := attemptsOn(t, api, 200, endingWith(t, api, reason))
			wantError(t, err, reason)
			if attempts != want || errors.Is(err, llm.ErrContextOverflow) != strings.Contains(reason, "window") {
				t.Errorf("%s, %s: %d attempts, %v", api, reason, attempts, err)
			}
		}
	}
}

func TestUnfinishedWholeRepliesAreErrors(t *testing.T) {
	for _, c := range []struct {
		api        providertest.API
		body, want string
	}{
		{providertest.Anthropic, `{"content":[{"type":"text","text":"Half"}],"stop_reason":"odd"}`, "odd"},
		{providertest.Responses, `{"output":[],"status":"queued"}`, "queued"},
		{providertest.Responses, `data: {"type":"response.failed","response":{"output":[]}}`, "output"},
		{providertest.Chat, `{"choices":[{"message":{"content":"Half"},"finish_reason":"odd"}]}`, "odd"},
		{providertest.Chat, `{"choices":[{"message":{"content":"Half"},"error":{"message":"gone"}}]}`, "gone"},
	} {
		_, _, err := attemptsOn(t, c.api, 200, c.body)
		wantError(t, err, c.want)
	}
}

func TestPolicyBlocksFailAtOnce(t *testing.T) {
	prompt := &llm.Message{Role: llm.User, Parts: []llm.Part{llm.Image("image/png", png)}}
	for body, status := range map[string]int{
		`data: {"type":"response.failed","response":{"status":"failed","error":{"code":"bio_policy","message":"Flagged."}}}`: 200,
		`{"error":{"code":"cyber_policy","message":"Flagged."}}`:                                                             502,
		`data: {"type":"error","code":"cyber_policy","message":"Flagged."}`:                                                  200,
		`data: {"type":"error","code":"misalignment_policy_violation","message":"Flagged."}`:                                 200,
		`{"error":{"code":"content_filter","param":"prompt","message":"Flagged. See the image."}}`:                           400,
	} {
		attempts, _, err := attemptsOn(t, providertest.Responses, status, body, prompt)
		if wantError(t, err, "Flagged."); attempts != 1 || !errors.Is(err, llm.ErrRefused) || errors.Is(err, llm.ErrUnavailable) {
			t.Errorf("%s: %d attempts, %v", body, attempts, err)
		}
	}
}

package provider_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
)

func TestRetryAfter(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		stream := recorded(t, api, textMessage(llm.Assistant, "fine"))
		for _, c := range []struct {
			header, value string
			wait          time.Duration
		}{
			{"Retry-After", "7", 7 * time.Second},
			{"Retry-After", "Sat, 01 Jan 2000 00:00:30 GMT", 30 * time.Second}, // synctest's clock starts at that midnight
			{"Retry-After-Ms", "1500", 1500 * time.Millisecond},
		} {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				_, shown, err := try(t, canned(t, api, 1, func(*http.Request) (*http.Response, error) {
					if time.Now().After(began) {
						return response(http.StatusOK, stream), nil
					}
					res := response(http.StatusTooManyRequests, "slow down")
					res.Header.Set(c.header, c.value)
					return res, nil
				}))
				if waited := time.Since(began); err != nil || waited != c.wait {
					t.Errorf("%s: %s: waited %v: %v", c.header, c.value, waited, err)
				}
				if warned := len(shown.warnings) > 0; warned != (c.wait > 2*time.Second) {
					t.Errorf("a wait of %v gave the warnings %q", c.wait, shown.warnings)
				}
			})
		}
	})
}

func TestErrorsNameCauseAndFix(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		for _, c := range []struct {
			status           int
			body, retryAfter string
			attempts         int
			want             string
		}{
			{401, `{"error":{"message":"bad key ` + key + `"}}`, "", 1, "bad key [key] (HTTP 401); check the key in "},
			{404, `{"error":"model 'm' not found"}`, "", 1, "model 'm' not found (HTTP 404); check the model's name"},
			{400, `{"detail":[{"msg":"field required"}]}`, "", 1, "field required"},
			{400, `[{"error":{"message":"in a list"}}]`, "", 1, "in a list (HTTP 400)"},
			{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"bad tool\"}}"}}}`, "", 1, "Provider returned error: bad tool"},
			{400, `{"error":{"message":"Provider returned error","metadata":{"raw":{"reason":"closed"}}}}`, "", 1, `{"reason":"closed"}`},
			{400, `{"error":{"message":"reasoning is not supported"}}`, "", 1, "reasoning is not supported"},
			{200, `data: {"type":"error","code":"data_residency_mismatch","message":"wrong region"}`, "", 1, "wrong region"},
			{429, `{"error":{"message":"no credit","code":"insufficient_quota"}}`, "", 1, "billing"},
			{429, `{"error":{"message":"later"}}`, "3600", 1, "try again in 1h0m0s"},
			{429, `{"error":{"message":"reduce the length of the messages"}}`, "", 5, "after 5 attempts"},
			{529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, "", 5, "Overloaded (HTTP 529), after 5 attempts"},
			{502, "<html>Bad Gateway</html>", "nonsense", 5, "Bad Gateway"},
			{200, "<!doctype html>", "", 1, "web page; check the model's name and the base URL"},
			{200, `{"status":"ok"}`, "", 1, "not a model's reply"},
			{200, "", "", 5, "the reply is empty"},
			{200, "data: [DONE]\n\n", "", 5, "ended before"},
			{200, "data: {\"error\":{\"message\":\"out of memory\"}}\n\n", "", 5, "out of memory"},
		} {
			synctest.Test(t, func(t *testing.T) {
				attempts := 0
				model := canned(t, api, 0, func(*http.Request) (*http.Response, error) {
					attempts++
					res := response(c.status, c.body)
					res.Header.Set("Retry-After", c.retryAfter)
					return res, nil
				})
				_, _, err := try(t, model)
				wantError(t, err, model.Info().Name, c.want)
				if attempts != c.attempts || errors.Is(err, llm.ErrContextOverflow) {
					t.Errorf("%s: %d attempts, %v", c.body, attempts, err)
				}
			})
		}
	})
}

func TestOverflowMessages(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		for body, status := range map[string]int{
			`{"error":{"message":"input length and ` + "`max_tokens`" + ` exceed context limit: 199000 + 8192 > 200000"}}`: 400,
			`{"error":{"type":"request_too_large"}}`:                                                                              413,
			`{"error":{"code":"1261","message":"Prompt exceeds max length"}}`:                                                     400,
			`{"error":{"message":"Context Window exceeded for given call."}}`:                                                     400,
			`{"error":{"message":"invalid params, context window exceeds limit"}}`:                                                400,
			`{"error":{"message":"Input length 9 exceeds the maximum allowed input length of 8 tokens."}}`:                        400,
			`{"error":{"message":"prompt token count of 9 exceeds the limit of 8"}}`:                                              400,
			`{"error":{"message":"Your request exceeded model token limit: 8"}}`:                                                  400,
			`{"error":{"message":"Prompt has 9 tokens, but the configured context size is 8 tokens"}}`:                            400,
			`{"error":{"message":"Range of input length should be [1, 8]"}}`:                                                      400,
			`{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`:                             400,
			`{"error":{"message":"request (4476 tokens) exceeds the available context size","type":"exceed_context_size_error"}}`: 400,
			`{"error":{"code":500,"message":"Context size has been exceeded.","type":"server_error"}}`:                            500,
			`{"object":"error","message":"This model's maximum context length is 4096 tokens.","code":400}`:                       400,
			`{"error":"The number of tokens to keep from the initial prompt is greater than the context length"}`:                 400,
			`{"error":"Trying to keep the first 9000 tokens when context the overflows."}`:                                        400,
			`{"error":{"message":"prompt too long; exceeded max context length by 12 tokens"}}`:                                   400,
			`{"error":{"message":"the input length exceeds the context length"}}`:                                                 500,
			`data: {"type":"error","code":"context_length_exceeded","message":"Too much."}`:                                       200,
		} {
			if _, _, err := try(t, answering(t, api, status, body)); !errors.Is(err, llm.ErrContextOverflow) {
				t.Errorf("%s: %v", body, err)
			}
		}
	})
	failed := `data: {"type":"response.failed","response":{"status":"failed","error":{"code":"context_length_exceeded"}}}`
	if _, _, err := try(t, answering(t, providertest.Responses, 200, failed)); !errors.Is(err, llm.ErrContextOverflow) {
		t.Error(err)
	}
}

func TestTruncatedStreamIsCompleteOrAnError(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		stream, want := recorded(t, api, twoCalls(nil)), summary(twoCalls(nil))
		for cut := range len(stream) {
			if cut%7 != 0 && stream[cut] != '\n' {
				continue
			}
			if reply, _, err := try(t, answering(t, api, 200, stream[:cut])); err == nil && summary(reply) != want {
				t.Fatalf("cut at %d: %s", cut, summary(reply))
			}
		}
	})
}

// A stalledBody sends nothing until its request ends.
type stalledBody struct{ ctx context.Context }

func (s stalledBody) Read([]byte) (int, error) { <-s.ctx.Done(); return 0, s.ctx.Err() }

func TestBrokenStreamsRestart(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		stream := recorded(t, api, twoCalls(nil))
		half := streamBefore(api, stream, "read_file")
		synctest.Test(t, func(t *testing.T) {
			attempts := 0
			reply, shown, err := try(t, canned(t, api, 0, func(r *http.Request) (*http.Response, error) {
				attempts++
				res := response(200, []string{half, half + overloaded(api), half, stream}[attempts-1])
				if attempts >= 3 { // the last stays open after its end
					res.Body = io.NopCloser(io.MultiReader(res.Body, stalledBody{r.Context()}))
				}
				return res, nil
			}))
			if err != nil || summary(reply) != summary(twoCalls(nil)) || shown.restarts != 3 || shown.text != reply.Text() {
				t.Errorf("got %v, %v, %+v", reply, err, shown)
			}
		})
		synctest.Test(t, func(t *testing.T) {
			model := canned(t, api, -1, func(r *http.Request) (*http.Response, error) {
				res := response(200, half)
				res.Body = io.NopCloser(io.MultiReader(res.Body, stalledBody{r.Context()}))
				return res, nil
			})
			_, _, err := try(t, model)
			wantError(t, err, "sent nothing for 10m")

			// Cancelling withdraws nothing that the user has seen.
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			var shown screen
			if _, err := model.Generate(ctx, &llm.Request{}, shown.show); !errors.Is(err, context.DeadlineExceeded) || shown.text != "Looking, Zoë." {
				t.Errorf("got %v, %+v", err, shown)
			}
		})
	})
}

// Package geminiapi is the wire format of Gemini's streamGenerateContent method,
// which both the Gemini API and Vertex AI serve.
package geminiapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider"
)

// A Format implements [provider.Format] for one model.
type Format struct {
	Model          string
	MaxOutput      int
	Temperature    *float64
	Effort         string
	ThinkingBudget int
}

// Validate reports settings that the service would refuse.
func (f *Format) Validate() error {
	switch {
	case f.ThinkingBudget < 0:
		return errors.New("the thinking budget cannot be negative")
	case f.Effort != "" && f.ThinkingBudget != 0:
		return errors.New("an effort cannot be combined with a thinking budget; remove one")
	case f.Effort != "" && f.beforeGemini3():
		return errors.New("models before Gemini 3 take no effort; set a thinking budget instead")
	}
	return nil
}

// beforeGemini3 reports whether the model lacks call IDs, images in results and thinking levels.
func (f *Format) beforeGemini3() bool {
	return strings.HasPrefix(f.Model, "gemini-1.") || strings.HasPrefix(f.Model, "gemini-2.")
}

// thinks reports whether the model is known to reason. Others refuse a thinkingConfig.
func thinks(model string) bool {
	return strings.HasPrefix(model, "gemini-") && !strings.HasPrefix(model, "gemini-1.") && !strings.HasPrefix(model, "gemini-2.0")
}

// Path returns the path of a model's method, below the version or the publisher.
func Path(model string) string { return "models/" + url.PathEscape(model) + ":streamGenerateContent" }

// Post sends body to endpoint, asking for server-sent events. Google says how long to
// wait after a rate limit in the error's details, so Post copies that to Retry-After.
func Post(ctx context.Context, endpoint *provider.Endpoint, body []byte) (*http.Response, error) {
	streaming := *endpoint
	streaming.Query = "alt=sse"
	res, err := streaming.Post(ctx, body)
	if err != nil || res.StatusCode != http.StatusTooManyRequests {
		return res, err
	}
	defer res.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorSize)) // on error, the status is enough
	res.Body = io.NopCloser(bytes.NewReader(text))
	if delay := gjson.GetBytes(text, "error.details.#.retryDelay|0").Str; delay != "" {
		res.Header.Set("Retry-After", strings.TrimSuffix(delay, "s"))
	}
	return res, nil
}

const maxErrorSize = 1 << 20

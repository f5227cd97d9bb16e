package provider

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/llm"
)

// A Failure describes an attempt that produced no reply.
type Failure struct {
	status   int // the HTTP status, or 0 for a failed connection or a streamed error without one
	header   http.Header
	code     string
	param    string // the field of the request that was at fault
	message  string
	final    bool  // another attempt would end in the same way
	cause    error // set if the connection or the stream failed
	attempts int
}

func (f *Failure) Error() string { return f.message }

func connectionFailure(err error) *Failure { return &Failure{message: err.Error(), cause: err} }

func httpFailure(res *http.Response, body []byte) *Failure {
	f := &Failure{message: string(body)}
	if parsed := gjson.ParseBytes(body); parsed.IsObject() {
		f = ParseFailure(parsed)
	} else if parsed.IsArray() {
		f = ParseFailure(parsed.Get("0"))
	}
	f.status, f.header = res.StatusCode, res.Header
	f.message = strings.TrimSpace(fmt.Sprintf("%s (HTTP %d)", strings.TrimSpace(f.message), res.StatusCode))
	return f
}

// ParseFailure converts a server's error object to a Failure. It accepts the
// several shapes that servers use.
func ParseFailure(object gjson.Result) *Failure {
	if inner := object.Get("error"); inner.IsObject() {
		object = inner
	}
	f := &Failure{
		code:    clip(object.Get("type").Str + " " + object.Get("code").Str),
		param:   clip(object.Get("param").Str),
		message: clip(cmp.Or(object.Get("message").Str, object.Get("error").Str, object.Get("detail").String(), object.Raw)),
	}
	// OpenRouter's own message says only that the provider behind it failed.
	if raw := object.Get("metadata.raw").String(); raw != "" {
		f.message = clip(f.message + ": " + cmp.Or(gjson.Get(raw, "error.message").Str, raw))
	}
	if code := object.Get("code").Int(); code >= 400 && code < 600 {
		f.status = int(code)
	} else if f.mentions("invalid_request") || f.hasCode("image", "data_residency_mismatch") {
		f.status = http.StatusBadRequest
	}
	return f
}

// clip shortens a server's text to the size of an error.
func clip(text string) string { return text[:min(len(text), maxErrorSize)] }

func (f *Failure) mentions(phrases ...string) bool {
	text := strings.ToLower(f.code + " " + f.message)
	return f.cause == nil && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func (f *Failure) hasCode(parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(f.code, part) })
}

// blocked reports whether the provider's policies forbid the request. Repeating
// such a request can count against the account.
func (f *Failure) blocked() bool { return f.hasCode("_policy", "content_filter", "invalid_prompt") }

func (f *Failure) overflow() bool {
	return f.status == http.StatusRequestEntityTooLarge || f.status != http.StatusTooManyRequests && f.mentions(
		"prompt is too long", "exceed context limit", // Anthropic
		"context_length_exceeded", "exceeds the context window", // OpenAI
		"maximum context length", "maximum model length", // vLLM and many hosts
		"exceed_context_size", "exceeds the available context", "context size has been exceeded", // llama.cpp
		"greater than the context length", "context the overflows", "reached context length", // LM Studio
		"prompt too long", "exceeds the context length", "longer than the context length", // Ollama
		"exceeds the maximum number of tokens", "maximum prompt length", "input is too long",
		"longer than the model's context length", "reduce the length of the messages",
		"input tokens exceeded", "too many total text bytes", // Bedrock
		"prompt exceeds max length", "model_context_window_exceeded", // Z.ai
		"context window exceeded", "context window exceeds limit", // LiteLLM and MiniMax
		"maximum allowed input length", "prompt token count of", // OpenRouter and GitHub Copilot
		"exceeded model token limit", "configured context size", "range of input length", // Kimi, DS4 and DashScope
	)
}

// invalid reports whether the provider objected to the form of the request.
func (f *Failure) invalid() bool {
	return (f.status == http.StatusBadRequest || f.status == http.StatusUnprocessableEntity) && !f.overflow() && !f.blocked()
}

// wantsReasoning reports whether the provider missed reasoning, so that sending less cannot help.
func (f *Failure) wantsReasoning() bool {
	return f.mentions("reasoning_content") && f.mentions("passed back", "is missing")
}

// rejectedField returns the optional field that the provider objected to.
func (f *Failure) rejectedField() Omit {
	switch {
	case !f.invalid():
		return 0
	case strings.HasPrefix(f.param, "include") || f.mentions("encrypted content is not supported", "reasoning.encrypted_content"):
		return OmitEncryptedReasoning
	case f.param == "reasoning.summary" || f.mentions("reasoning summar", "reasoning.summary"):
		return OmitReasoningSummary
	case f.mentions("reasoning_content") && !f.wantsReasoning():
		return OmitBlankReasoning
	case f.param == "cache_control" || f.mentions("cache_control"):
		return OmitCacheControl
	}
	return 0
}

// rejectedContent returns the optional content that the provider objected to.
func (f *Failure) rejectedContent(history []*Fragment) (omit Omit) {
	if f.invalid() && f.mentions("thinking", "signature", "reasoning", "encrypted", "extra_content") && !f.wantsReasoning() {
		omit |= OmitReasoning
	}
	if (f.invalid() || f.status == http.StatusInternalServerError && !f.overflow()) && f.mentions("image", "multimodal", "vision") &&
		slices.ContainsFunc(history, func(fragment *Fragment) bool { return fragment.hasImages }) {
		omit |= OmitImages
	}
	return omit
}

// retryLimit returns the most retries that are worth making after this failure.
func (f *Failure) retryLimit() int {
	wait, _ := f.retryAfter()
	_, tooLarge := errors.AsType[tooLargeError](f.cause)
	if f.final || f.blocked() || f.overflow() || wait > maxRetryAfter || f.mentions("insufficient_quota", "image input is not supported") ||
		f.header.Get("X-Should-Retry") == "false" || tooLarge {
		return 0
	}
	if _, setup := errors.AsType[*SetupError](f.cause); setup {
		return 0
	}
	if f.unreachable() {
		return 2 // most often a wrong address, which should be reported soon
	}
	switch f.status {
	case 0, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return math.MaxInt
	}
	if f.status >= 500 {
		return math.MaxInt
	}
	return 0
}

func (f *Failure) unreachable() bool {
	op, ok := errors.AsType[*net.OpError](f.cause)
	return ok && op.Op == "dial"
}

func (f *Failure) retryAfter() (wait time.Duration, given bool) {
	const year = 365 * 24 * 3600 // keeps the product within a Duration
	if ms, err := strconv.ParseFloat(f.header.Get("Retry-After-Ms"), 64); err == nil && ms >= 0 {
		return time.Duration(min(ms, year*1000) * float64(time.Millisecond)), true
	}
	value := f.header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, year) * float64(time.Second)), true
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0), true
	}
	return 0, false
}

// explain turns a failure into an error that names the model, the cause and the fix.
func (m *model) explain(f *Failure) error {
	text := newRedactor(m.opts.Key, m.opts.Headers).Replace(f.message)
	text = fmt.Sprintf("%.600s", strings.Join(strings.Fields(text), " "))
	if f.overflow() {
		return fmt.Errorf("%s: %w: %s", m.opts.Info.Name, llm.ErrContextOverflow, text)
	}
	if f.blocked() {
		return fmt.Errorf("%s: %w: %s", m.opts.Info.Name, llm.ErrRefused, text)
	}
	if f.attempts > 1 {
		text += fmt.Sprintf(", after %d attempts", f.attempts)
	}
	if m.opts.Advise != nil {
		if advice := m.opts.Advise(f.status, f.message); advice != "" {
			return fmt.Errorf("%s: %s; %s", m.opts.Info.Name, text, advice)
		}
	}
	switch wait, _ := f.retryAfter(); {
	case f.unreachable():
		text += "; check that the server is running at " + m.opts.BaseURL
	case f.status == http.StatusUnauthorized || f.status == http.StatusForbidden:
		text += "; check the key in " + m.opts.KeyVariable
	case f.status == http.StatusNotFound || f.status == http.StatusMethodNotAllowed || f.status/100 == 3:
		text += "; check the model's name and the base URL " + m.opts.BaseURL
	case f.status == http.StatusPaymentRequired || f.mentions("insufficient_quota", "credit balance"):
		text += "; check the account's billing"
	case wait > maxRetryAfter:
		text += fmt.Sprintf("; the server asks to try again in %v", wait.Round(time.Second))
	case f.retryLimit() > 0:
		text += "; try again later"
	}
	return fmt.Errorf("%s: %s", m.opts.Info.Name, text)
}

// Package provider holds what the model adapters share: a cache of encoded
// messages, the assembly of a streamed reply, retries and error messages.
// An adapter supplies only its wire format, as an [API].
package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/provider/catalog"
	"github.com/paddock/paddock/llm"
)

const (
	defaultRetries = 4
	// A local server may read a long prompt for minutes before its first byte.
	defaultStallTimeout = 10 * time.Minute
	firstBackoff        = 500 * time.Millisecond
	maxBackoff          = 30 * time.Second
	maxRetryAfter       = 2 * time.Minute
	// A longer wait between retries produces a warning, so that it does not look like a hang.
	maxSilentWait = 2 * time.Second
)

// An API is a wire format and the way to reach a provider that speaks it.
type API interface {
	Format
	// Post sends a body once. A response with an error status is not an error.
	Post(ctx context.Context, body []byte) (*http.Response, error)
}

// A Format is a wire format, which several providers may share.
type Format interface {
	// Encode translates one message. The result is cached and reused in later requests.
	Encode(Turn) Fragment
	// Body builds a request. The history neither begins nor ends with an assistant
	// turn, and never has two in a row. The refused argument says what the provider
	// rejected in the previous attempt.
	Body(req *llm.Request, history []*Fragment, refused Omit) ([]byte, error)
	// NewDecoder returns a decoder for one reply.
	NewDecoder(*llm.Request, *Reply) Decoder
}

// Options are the settings that all adapters have.
type Options struct {
	Info llm.Info
	// Native is the provider's name in [llm.Native].
	Native string
	// BaseURL and KeyVariable appear in error messages. Key is redacted from them.
	BaseURL, Key, KeyVariable string
	// Headers are those of the [Endpoint]. Their values are redacted too.
	Headers      map[string]string
	MaxRetries   int
	StallTimeout time.Duration
	// TruncationWarning, if set, is emitted when the server seems to have dropped part of the prompt.
	TruncationWarning string
	// Warning, if set, is emitted with every request. It is about a setting that has no effect.
	Warning string
	// Advise, if set, returns the fix for a failure that is particular to the provider, or "".
	Advise func(status int, message string) string
}

// Validate reports settings that cannot work.
func (o Options) Validate() error {
	u, err := url.Parse(o.BaseURL)
	switch {
	case strings.HasSuffix(o.Info.Name, ":"):
		return fmt.Errorf("%s needs the name of a model", o.Info.Name)
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return fmt.Errorf("%s: the base URL must begin with http:// or https:// and a host", o.Info.Name)
	case u.User != nil || u.RawQuery != "":
		return fmt.Errorf("%s: the base URL cannot hold credentials or a query; put the key in %s", o.Info.Name, o.KeyVariable)
	case !printable(o.Key):
		return fmt.Errorf("%s: the key contains a line break or another invalid character; check %s", o.Info.Name, o.KeyVariable)
	case o.Info.ContextWindow < 0 || o.Info.MaxOutput < 0 || o.StallTimeout < 0:
		return fmt.Errorf("%s: the context window, the output limit and the stall timeout cannot be negative", o.Info.Name)
	case o.Info.ContextWindow > 0 && o.Info.MaxOutput >= o.Info.ContextWindow:
		return fmt.Errorf("%s: an output limit of %d tokens leaves nothing for input in a window of %d", o.Info.Name, o.Info.MaxOutput, o.Info.ContextWindow)
	}
	if err := ValidateHeaders(o.Headers); err != nil {
		return fmt.Errorf("%s: %w", o.Info.Name, err)
	}
	return nil
}

// Limits combines configured limits with those known for the model.
// If the configured window is smaller than the known one, the default output
// limit is at most a quarter of that window.
func Limits(window, output, knownWindow, knownOutput int) (int, int) {
	if window > 0 && window < knownWindow {
		knownOutput = min(knownOutput, window/4)
	}
	return cmp.Or(window, knownWindow), cmp.Or(output, knownOutput)
}

// New returns a model that uses api. The model's price and its input limit come
// from the catalog.
func New(api API, opts Options) (llm.Model, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	known := catalog.Lookup(opts.Info.Name, opts.BaseURL)
	opts.Info.Price = known.Price
	if opts.Info.ContextWindow <= known.Window { // a larger window means that the catalog is out of date
		opts.Info.MaxInput = known.Input
	}
	opts.MaxRetries = cmp.Or(opts.MaxRetries, defaultRetries)
	opts.StallTimeout = cmp.Or(opts.StallTimeout, defaultStallTimeout)
	return &model{api: api, opts: opts, cache: new(sync.Map)}, nil
}

type model struct {
	api   API
	opts  Options
	cache *sync.Map // cacheKey to *Fragment
	// refusedFields is the [Omit] of the optional fields that the provider has refused.
	refusedFields atomic.Uint32
}

func (m *model) Info() llm.Info { return m.opts.Info }

// BaseURL returns the address that the settings and the environment led to.
func (m *model) BaseURL() string { return m.opts.BaseURL }

func (m *model) Generate(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
	if emit == nil {
		emit = func(llm.Delta) {}
	}
	if m.opts.Warning != "" {
		emit(llm.Delta{Warning: m.opts.Warning})
	}
	var (
		refused = Omit(m.refusedFields.Load())
		sent    []byte
		reply   *Reply
		sendErr error
	)
	for {
		history := m.history(req.Messages, refused&omitContent)
		body, err := m.api.Body(req, history, refused)
		if err != nil {
			return nil, fmt.Errorf("%s: encoding the request: %w", m.opts.Info.Name, err)
		}
		if !bytes.Equal(body, sent) { // the same request would fail in the same way
			sent = body
			reply, sendErr = m.retry(ctx, req, body, emit)
		}
		if sendErr == nil {
			m.refusedFields.Or(uint32(refused &^ omitContent))
			if refused&OmitImages != 0 {
				emit(llm.Delta{Warning: m.opts.Info.Name + " refused an image, so the images up to here were left out"})
			}
			if m.opts.TruncationWarning != "" && looksTruncated(req, history, reply.Usage) {
				emit(llm.Delta{Warning: m.opts.TruncationWarning})
			}
			return reply.message(m.opts.Native, refused&omitContent), nil
		}
		f, ok := errors.AsType[*Failure](sendErr)
		if !ok {
			return nil, sendErr
		}
		// If the provider rejects an optional part of the request, retry without
		// it. Otherwise every later request in the thread would fail too.
		more := cmp.Or(f.rejectedField()&^refused, f.rejectedContent(history)&^refused)
		if more == 0 {
			return nil, &Error{f.classify(), m.explain(f)}
		}
		refused |= more
	}
}

// looksTruncated reports whether the server counted far fewer tokens than were
// sent. A token is about four bytes of text, so ten leaves a wide margin. A count
// under 500 is ignored as bogus, because no server has so small a window.
func looksTruncated(req *llm.Request, history []*Fragment, usage llm.Usage) bool {
	sent := len(req.System)
	for _, tool := range req.Tools {
		sent += len(tool.Description) + len(tool.Schema)
	}
	for _, fragment := range history {
		sent += fragment.textSize
	}
	return usage.Input >= 500 && sent > 10*usage.Input
}

package provider

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/text/jsoncost"
	"github.com/paddock/paddock/llm"
)

const (
	maxErrorSize = 1 << 20
	// usageWait limits the wait for token counts after a reply's content has ended.
	usageWait = 5 * time.Second
	// drainWait limits the wait for the end of the body, after which the connection can be reused.
	drainWait = 200 * time.Millisecond
)

// Progress says how much of a reply has arrived.
type Progress int

// The stages of a reply.
const (
	Partial  Progress = iota
	Complete          // the content is complete, and usage may follow
	Done              // nothing follows
)

// A Decoder reads one reply into a [Reply], and leaves it to [Reply.Finish] to
// interpret the reason for which the reply ended.
type Decoder interface {
	// Event handles one event of a stream.
	Event(gjson.Result) (Progress, *Failure)
	// Terminator handles the "[DONE]" with which some streams end.
	Terminator() Progress
	// Whole handles a reply that was not streamed.
	Whole(gjson.Result) (Progress, *Failure)
	// Close adds the parts of a complete reply that are known only at its end.
	Close()
}

var errStalled = errors.New("stalled")

func (m *model) attempt(ctx context.Context, req *llm.Request, body []byte, reply *Reply) *Failure {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watched := &watchedReader{timeout: m.opts.StallTimeout}
	watched.timer = time.AfterFunc(watched.timeout, func() { cancel(errStalled) })
	defer watched.timer.Stop()

	var f *Failure
	res, err := m.api.Post(ctx, body)
	if res != nil {
		defer res.Body.Close()
	}
	switch {
	case res != nil && res.StatusCode >= 300:
		text, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorSize)) // on error, the status is enough
		return httpFailure(res, []byte(withoutTokens(string(text), res.Request)))
	case err != nil:
		f = connectionFailure(err)
	default:
		watched.body = res.Body
		decoder := m.api.NewDecoder(req, reply)
		if f = readReply(watched, decoder, reply); f == nil {
			decoder.Close()
		} else {
			f.message = withoutTokens(f.message, res.Request)
		}
		if reply.flush(); f == nil && reply.err != nil {
			f = connectionFailure(reply.err)
		}
	}
	if f != nil && errors.Is(context.Cause(ctx), errStalled) {
		return connectionFailure(fmt.Errorf("the server sent nothing for %v", m.opts.StallTimeout))
	}
	return f
}

// readReply tells a stream from a whole reply by the first byte of the body,
// because servers send the wrong Content-Type.
func readReply(watched *watchedReader, decoder Decoder, reply *Reply) *Failure {
	body := bufio.NewReader(watched)
	first, err := body.ReadByte()
	for err == nil && strings.IndexByte(" \t\r\n", first) >= 0 {
		first, err = body.ReadByte()
	}
	if err != nil {
		return connectionFailure(fmt.Errorf("the reply is empty: %w", err))
	}
	_ = body.UnreadByte() // cannot fail after a read
	switch first {
	case '<':
		return &Failure{status: http.StatusNotFound, message: "the server answered with a web page"}
	case '{':
		return readWhole(body, decoder, reply)
	}

	progress := Partial
	split := Events
	if own, ok := decoder.(Splitter); ok {
		split = own.Split
	}
	for data, err := range split(body) {
		if err != nil && progress == Complete {
			return nil
		} else if err != nil {
			return connectionFailure(err)
		}
		var next Progress
		var f *Failure
		if data = strings.TrimSpace(data); data == "[DONE]" {
			next = decoder.Terminator()
		} else if data != "" {
			next, f = decode(data, decoder.Event, reply)
		}
		if f != nil {
			return f
		}
		if next == Done {
			watched.drain()
			return nil
		}
		if next == Complete {
			progress, watched.timeout = Complete, min(watched.timeout, usageWait)
		}
	}
	if progress == Partial {
		return connectionFailure(errors.New("the stream ended before the reply did"))
	}
	return nil
}

func readWhole(body io.Reader, decoder Decoder, reply *Reply) *Failure {
	data, err := io.ReadAll(io.LimitReader(body, maxEventSize+1))
	if err != nil {
		return connectionFailure(err)
	} else if len(data) > maxEventSize {
		return connectionFailure(errEventTooLarge)
	}
	progress, f := decode(string(data), decoder.Whole, reply)
	if f == nil && progress == Partial {
		return &Failure{status: http.StatusNotFound, message: "the answer is not a model's reply: " + clip(string(data))}
	}
	return f
}

// decode passes one JSON value to handle, which adds it to reply.
func decode(data string, handle func(gjson.Result) (Progress, *Failure), reply *Reply) (Progress, *Failure) {
	if raw := []byte(data); !json.Valid(raw) {
		return Partial, connectionFailure(errors.New("the server sent broken JSON"))
	} else if jsoncost.Exceeds(raw, maxEventCost) {
		return Partial, connectionFailure(errEventTooDense)
	}
	event := gjson.Parse(data)
	if event.Get("error").Type != gjson.Null || event.Get("type").Str == "error" || event.Get("object").Str == "error" {
		return Partial, ParseFailure(event)
	}
	progress, f := handle(event)
	if reply.err != nil {
		return Partial, connectionFailure(reply.err)
	}
	return progress, f
}

// A watchedReader aborts a request whose body stalls or grows without bound.
type watchedReader struct {
	body    io.Reader
	timer   *time.Timer
	timeout time.Duration
	size    int
}

func (w *watchedReader) Read(p []byte) (int, error) {
	if w.size > maxBodySize {
		return 0, errBodyTooLarge
	}
	w.timer.Reset(w.timeout)
	n, err := w.body.Read(p)
	w.timer.Stop() // a slow consumer is not a stall
	w.size += n
	return n, err
}

func (w *watchedReader) drain() {
	w.timer.Reset(drainWait)
	_, _ = io.Copy(io.Discard, w.body) // at worst the connection is not reused
}

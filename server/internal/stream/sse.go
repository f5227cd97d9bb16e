// Package stream turns a thread's events into what each dialect of the LangGraph
// protocol sends. Runs publish only changes; whole states are built here, for
// the clients that ask for them.
package stream

import (
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// flushSize is how many bytes a Writer buffers before it flushes.
const flushSize = 32 << 10

// A Writer holds one of these buffers only until its next flush, since most streams are
// idle most of the time.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// A Writer sends server-sent events, and gives up on a client that stops
// reading. After an error it does nothing.
type Writer struct {
	w       http.ResponseWriter
	timeout time.Duration
	pending *[]byte // nil if nothing is buffered
	err     error   // the first write error
}

// NewWriter starts a streaming response. Each write must complete within timeout.
func NewWriter(w http.ResponseWriter, contentType string, timeout time.Duration) *Writer {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Accel-Buffering", "no") // otherwise nginx buffers the events
	return &Writer{w: w, timeout: timeout}
}

// A payload returns one line of JSON, in pieces. It is called only if the event is wanted.
type payload func() ([]string, error)

// event sends an event. A negative id is left out.
func (w *Writer) event(name string, id int64, data payload) error {
	if w.err != nil {
		return w.err
	}
	pieces, err := data()
	if err != nil {
		return err
	}
	w.buffer("event: ", name, "\ndata: ")
	w.buffer(pieces...)
	if id >= 0 {
		w.buffer("\nid: ", strconv.FormatInt(id, 10))
	}
	w.buffer("\n\n")
	return w.err
}

// buffer adds to the buffer, and flushes it whenever it is full. A client that stalls in the
// middle of a large event therefore holds no copy of that event.
func (w *Writer) buffer(pieces ...string) {
	for _, piece := range pieces {
		for piece != "" && w.err == nil {
			if w.pending == nil {
				w.pending = buffers.Get().(*[]byte)
			}
			n := min(len(piece), flushSize-len(*w.pending))
			if *w.pending, piece = append(*w.pending, piece[:n]...), piece[n:]; len(*w.pending) == flushSize {
				_ = w.Flush() // the error stays in w.err
			}
		}
	}
}

// Gone reports whether the client has left or stalled.
func (w *Writer) Gone() bool { return w.err != nil }

// Fail tells the client why its stream ends.
func (w *Writer) Fail(text string) {
	if w.event("error", -1, encoded(map[string]string{"error": "StreamError", "message": text})) == nil {
		_ = w.Flush() // there is nothing more to try
	}
}

// Heartbeat tells the client, and any proxy, that the stream is alive.
func (w *Writer) Heartbeat() error { return w.Send([]byte(": heartbeat\n\n")) }

// Flush sends the buffered events, and returns the first write error so far.
func (w *Writer) Flush() error { return w.Send(nil) }

// Send sends the buffered events, followed by data unchanged.
func (w *Writer) Send(data []byte) error {
	control := http.NewResponseController(w.w)
	if buffered := w.pending; buffered != nil {
		w.write(control, *buffered)
		w.pending, *buffered = nil, (*buffered)[:0]
		buffers.Put(buffered)
	}
	if w.write(control, data); w.err == nil {
		w.err = control.Flush()
	}
	if w.err == nil {
		_ = control.SetWriteDeadline(time.Time{})
	}
	return w.err
}

// write gives each piece its own deadline, so that a large state can cross a slow link.
func (w *Writer) write(control *http.ResponseController, data []byte) {
	for piece := range slices.Chunk(data, 8*flushSize) {
		if w.err == nil {
			_ = control.SetWriteDeadline(time.Now().Add(w.timeout)) // not every ResponseWriter supports deadlines
			_, w.err = w.w.Write(piece)
		}
	}
}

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

// flushSize is how much a Writer holds back.
const flushSize = 32 << 10

// buffers are lent to a Writer between flushes only, since most streams are waiting most of the time.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// A Writer sends server-sent events, and gives up on a client that stops
// reading. After an error it does nothing.
type Writer struct {
	w        http.ResponseWriter
	patience time.Duration
	pending  *[]byte // nil if nothing is held back
	err      error   // in sending
}

// NewWriter begins a response whose body is sent as it comes.
func NewWriter(w http.ResponseWriter, contentType string, patience time.Duration) *Writer {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	return &Writer{w: w, patience: patience}
}

// A payload appends one line of JSON. It is called only if the event is wanted.
type payload func(data []byte) ([]byte, error)

// event sends an event. A negative id is left out.
func (w *Writer) event(name string, id int64, data payload) error {
	if w.err != nil {
		return w.err
	}
	if w.pending == nil {
		w.pending = buffers.Get().(*[]byte)
	}
	frame, err := data(append(append(append(*w.pending, "event: "...), name...), "\ndata: "...))
	if err != nil {
		return err
	}
	if id >= 0 {
		frame = strconv.AppendInt(append(frame, "\nid: "...), id, 10)
	}
	if *w.pending = append(frame, "\n\n"...); len(*w.pending) >= flushSize {
		return w.Flush()
	}
	return nil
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

// Flush sends what is held back, and returns the first error so far.
func (w *Writer) Flush() error { return w.Send(nil) }

// Send sends what is held back, and then bytes as they are.
func (w *Writer) Send(data []byte) error {
	control := http.NewResponseController(w.w)
	if held := w.pending; held != nil {
		w.write(control, *held)
		if w.pending, *held = nil, (*held)[:0]; cap(*held) <= 8*flushSize {
			buffers.Put(held)
		}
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
			_ = control.SetWriteDeadline(time.Now().Add(w.patience)) // not every ResponseWriter has one
			_, w.err = w.w.Write(piece)
		}
	}
}

package provider

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/tmaxmax/go-sse"
)

// A Splitter is a [Decoder] whose stream is not plain server-sent events.
type Splitter interface {
	// Split yields each event in body as JSON. An error ends the sequence.
	Split(body io.Reader) iter.Seq2[string, error]
}

// Events yields the data of each server-sent event in body. An error ends the sequence.
func Events(body io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		// Some servers leave out the blank line that ends the last event.
		stream := lineReader{io.MultiReader(body, strings.NewReader("\n\n"))}
		for event, err := range sse.Read(stream, &sse.ReadConfig{MaxEventSize: maxEventSize}) {
			if errors.Is(err, bufio.ErrTooLong) {
				err = errEventTooLarge
			}
			if !yield(event.Data, err) {
				return
			}
		}
	}
}

// A lineReader reads until it has a line ending or a full buffer. The parser
// scans an unfinished event again after every read, so a long line that arrives
// in small packets would otherwise take quadratic time.
type lineReader struct{ r io.Reader }

func (l lineReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var size int
		size, err = l.r.Read(p[n:])
		n += size
		if size == 0 || bytes.ContainsAny(p[n-size:n], "\r\n") {
			break
		}
	}
	return n, err
}

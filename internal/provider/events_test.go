package provider

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/paddock/paddock/internal/testenv"
)

func collect(body io.Reader) (all []string, err error) {
	for data, err := range Events(body) {
		if err != nil {
			return all, err
		}
		all = append(all, data)
	}
	return all, nil
}

func TestEvents(t *testing.T) {
	for _, c := range []struct {
		name, stream string
		want         []string
	}{
		{"LF", "data: a\n\ndata: b\n\n", []string{"a", "b"}},
		{"CRLF", "data: a\r\n\r\ndata: b\r\n\r\n", []string{"a", "b"}},
		{"comments", ": wait\n\n:\ndata: a\n: wait\n\n", []string{"a"}},
		{"no space", "data:a\n\n", []string{"a"}},
		{"several data lines", "data: a\r\ndata:b\r\n\r\n", []string{"a\nb"}},
		{"other fields", "event: e\nid: 1\nretry: 5\nunknown: x\ndata: a\n\n", []string{"a"}},
		{"extra blank lines", "\n\ndata: a\n\n\n\n\ndata: b\n\n\n", []string{"a", "b"}},
		{"no last blank line", "data: a\n\ndata: b\n", []string{"a", "b"}},
		{"no last line ending", "data: a\r\n\r\ndata: b", []string{"a", "b"}},
	} {
		for _, body := range []io.Reader{strings.NewReader(c.stream), iotest.OneByteReader(strings.NewReader(c.stream))} {
			if got, err := collect(body); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("%s from a %T: got %q, %v; want %q", c.name, body, got, err, c.want)
			}
		}
	}
}

func TestEventsDropsAnEventThatAnErrorInterrupts(t *testing.T) {
	got, err := collect(io.MultiReader(strings.NewReader("data: a\n\ndata: b"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if !slices.Equal(got, []string{"a"}) || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestEventsDoesNotWaitForTheNextEvent(t *testing.T) {
	next := readerFunc(func([]byte) (int, error) {
		t.Error("the stream was read again before its first event was delivered")
		return 0, io.EOF
	})
	for range Events(io.MultiReader(strings.NewReader("data: a\n\n"), next)) {
		break
	}
}

func TestLongLines(t *testing.T) {
	testenv.SkipIfShort(t, "parses 64 MB")
	// Packets of this size would take minutes without the lineReader.
	inPackets := func(text string) io.Reader {
		r := strings.NewReader(text)
		return readerFunc(func(p []byte) (int, error) { return r.Read(p[:min(len(p), 1400)]) })
	}
	long := strings.Repeat("x", 32<<20)
	if got, err := collect(inPackets("event: e\ndata: " + long + "\n\n")); err != nil || len(got) != 1 || got[0] != long {
		t.Errorf("a line of 32 MiB gave %d events and %v", len(got), err)
	}
	_, err := collect(inPackets("data: " + long + long[:1<<20] + "\n\n"))
	if !errors.Is(err, errEventTooLarge) || connectionFailure(err).retryLimit() != 0 {
		t.Errorf("a line of 33 MiB gave %v; want an error that is not retried", err)
	}
}

package mask

import (
	"io"
	"slices"
)

// maxHeld bounds what a stream holds back. Only endless colour codes reach it.
const maxHeld = 1 << 20

// A Stream masks a text that arrives in pieces, with the same result as if it were
// whole. It holds back an end that may be the start of a value. The zero value is
// ready to use.
type Stream struct {
	held []byte
	run  int // see [Masker.find]
}

// Next returns the masked text that piece settles, which may share piece's memory.
func (s *Stream) Next(m *Masker, piece []byte) []byte {
	return s.advance(m, piece, len(s.held) < maxHeld)
}

// End returns the rest of the masked text, and resets s.
func (s *Stream) End(m *Masker) []byte {
	defer func() { s.run = 0 }()
	return s.advance(m, nil, false)
}

func (s *Stream) advance(m *Masker, text []byte, more bool) []byte {
	if len(s.held) > 0 {
		text = append(s.held, text...)
	}
	found, settled := m.find(text, s.run, more)
	s.held, s.run = slices.Clone(text[settled:]), runAfter(text[:settled], s.run)
	return replace(text[:settled], found)
}

// A Writer masks what is written to it. The caller must call Flush after the last write.
type Writer struct {
	To io.Writer
	// Masker is asked for each write, so that a long stream follows new values.
	Masker func() *Masker
	stream Stream
}

func (w *Writer) Write(p []byte) (int, error) {
	if err := w.send(w.stream.Next(w.Masker(), p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Flush writes what has been held back.
func (w *Writer) Flush() error { return w.send(w.stream.End(w.Masker())) }

func (w *Writer) send(text []byte) (err error) {
	if len(text) > 0 {
		_, err = w.To.Write(text)
	}
	return err
}

// Reader returns a reader of r's masked content, which closes r.
func (m *Masker) Reader(r io.ReadCloser) io.ReadCloser {
	if m == nil {
		return r
	}
	return &reader{ReadCloser: r, masker: m}
}

type reader struct {
	io.ReadCloser
	masker *Masker
	stream Stream
	ready  []byte
	err    error
}

func (r *reader) Read(p []byte) (n int, _ error) {
	for len(r.ready) == 0 && r.err == nil && len(p) > 0 {
		n, r.err = r.ReadCloser.Read(p)
		text := r.stream.advance(r.masker, p[:n], r.err != io.EOF && len(r.stream.held) < maxHeld) //nolint:errorlint // Read returns io.EOF itself
		if n = copy(p, text); n > 0 {
			r.ready = slices.Clone(text[n:])
			return n, nil
		}
	}
	if len(r.ready) == 0 {
		return 0, r.err
	}
	n = copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

package linediff

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
)

const bufferSize = 64 << 10

// A line includes its line feed, if it has one.
type line struct {
	// text is only the start of a line over maxLine. Equal lines have equal keys.
	text, key    string
	offset, size int64
}

func (l line) long() bool { return l.size > maxLine }

// A reader holds the lines of a text that have been read and not yet compared.
type reader struct {
	io.Closer
	in           *bufio.Reader
	lines        []line
	bytes        int64 // of lines
	offset, size int64 // of in
	eof          bool
	err          error
}

func newReader(text Text) (*reader, error) {
	r, err := text.Open()
	if err != nil {
		return nil, err
	}
	return &reader{Closer: r, in: bufio.NewReaderSize(r, bufferSize), size: text.Size}, nil
}

func (r *reader) ended() bool { return r.eof && len(r.lines) == 0 }

// left estimates how many bytes have not been compared.
func (r *reader) left() int64 { return r.size - r.offset + r.bytes }

// reliable returns how many of the lines are not near the end of a window.
func (r *reader) reliable() int {
	if r.eof {
		return len(r.lines)
	}
	return len(r.lines) * 3 / 4
}

func (r *reader) stop(err error) {
	if r.eof = true; !errors.Is(err, io.EOF) {
		r.err = err
	}
}

// fill reads until it holds n lines or a full window.
func (r *reader) fill(n int) {
	for len(r.lines) < n && r.bytes < windowBytes && !r.eof {
		if l := r.readLine(); l.size > 0 {
			r.lines, r.bytes = append(r.lines, l), r.bytes+l.size
		}
	}
}

func (r *reader) take(n int) []line {
	taken := r.lines[:n]
	for _, l := range taken {
		r.bytes -= l.size
	}
	r.lines = r.lines[n:]
	return taken
}

func (r *reader) readLine() line {
	l := line{offset: r.offset}
	text, err := r.in.ReadSlice('\n')
	if l.size = int64(len(text)); errors.Is(err, bufio.ErrBufferFull) {
		text = bytes.Clone(text)
		sum := sha256.New()
		sum.Write(text)
		for errors.Is(err, bufio.ErrBufferFull) {
			var more []byte
			more, err = r.in.ReadSlice('\n')
			sum.Write(more)
			if l.size += int64(len(more)); !l.long() {
				text = append(text, more...)
			}
		}
		if l.long() {
			text, l.key = text[:excerptSize], "\n"+string(sum.Sum(nil))
		}
	}
	if l.text = string(text); !l.long() {
		l.key = l.text
	}
	if r.offset += l.size; err != nil {
		r.stop(err)
	}
	return l
}

// peek returns the next bytes, which are none at the end of the text.
func (r *reader) peek() []byte {
	data, err := r.in.Peek(bufferSize)
	if err != nil && !errors.Is(err, io.EOF) {
		r.stop(err)
	}
	return data
}

func (r *reader) discard(n int) {
	_, _ = r.in.Discard(n) // they have been peeked
	r.offset += int64(n)
}

// skipRest consumes the text and returns how many lines were left.
func (r *reader) skipRest() int {
	count, last := len(r.take(len(r.lines))), byte('\n')
	for data := r.peek(); len(data) > 0 && r.err == nil; data = r.peek() {
		count, last = count+bytes.Count(data, []byte{'\n'}), data[len(data)-1]
		r.discard(len(data))
	}
	if r.eof = true; last != '\n' {
		count++
	}
	return count
}

// skipEqual consumes equal lines of two readers that hold none, and counts them.
// It leaves enough of them to be the context of a change.
func skipEqual(a, b *reader) int {
	x := a.peek()
	x = x[:commonPrefix(x, b.peek())]
	for range contextLines + 1 {
		x = x[:max(0, bytes.LastIndexByte(x, '\n'))]
	}
	if len(x) == 0 {
		return 0
	}
	count := bytes.Count(x, []byte{'\n'}) + 1
	a.discard(len(x) + 1)
	b.discard(len(x) + 1)
	return count
}

func commonPrefix(x, y []byte) int {
	n := min(len(x), len(y))
	if bytes.Equal(x[:n], y[:n]) {
		return n
	}
	for n = 0; x[n] == y[n]; {
		n++
	}
	return n
}

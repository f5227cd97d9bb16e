package geminiapi

import (
	"bufio"
	"bytes"
	"io"
	"iter"

	"github.com/paddock/paddock/internal/provider"
)

// Split implements [provider.Splitter]. An error in the middle of a stream may come as
// bare JSON, which a reader of server-sent events would skip.
func (*decoder) Split(body io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		stream := &untilObject{r: bufio.NewReader(body)}
		for data, err := range provider.Events(stream) {
			if !yield(data, err) || err != nil {
				return
			}
		}
		rest, err := io.ReadAll(io.LimitReader(stream.r, maxErrorSize))
		yield(string(rest), err)
	}
}

// An untilObject reads up to the first line that begins with a brace.
type untilObject struct {
	r       *bufio.Reader
	midLine bool
}

func (u *untilObject) Read(p []byte) (int, error) {
	next, err := u.r.Peek(1)
	if err != nil || len(p) == 0 {
		return 0, err
	}
	if !u.midLine && next[0] == '{' {
		return 0, io.EOF
	}
	line, _ := u.r.Peek(min(len(p), u.r.Buffered())) // cannot fail within the buffer
	if end := bytes.IndexByte(line, '\n'); end >= 0 {
		line = line[:end+1]
	}
	u.midLine = line[len(line)-1] != '\n'
	return u.r.Read(p[:len(line)])
}

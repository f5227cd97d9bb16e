package shell

import (
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"
)

// An output keeps the start and the end of what a command prints: the first
// error and the summary are usually in those.
type output struct {
	limit int

	mu         sync.Mutex
	head, tail []byte
	total      int64
	shown      int // how much of head has been streamed
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += int64(len(p))
	n := min(len(p), o.limit-o.limit/2-len(o.head))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, p[n:]...)
	if len(o.tail) > o.limit {
		o.tail = o.tail[:copy(o.tail, o.tail[len(o.tail)-o.limit/2:])]
	}
	return len(p), nil
}

// next returns the part of head that has not been streamed yet, up to the last
// complete character.
func (o *output) next() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := o.head[o.shown:]
	for i := max(0, len(text)-utf8.UTFMax+1); i < len(text); i++ {
		if !utf8.FullRune(text[i:]) {
			text = text[:i]
		}
	}
	o.shown += len(text)
	return asText(string(text))
}

// rest returns everything that next has not returned. Call it after the command
// has ended.
func (o *output) rest() string { return o.from(o.shown) }

func (o *output) String() string { return o.from(0) }

func (o *output) from(start int) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	tail := o.tail[max(0, len(o.tail)-o.limit/2):]
	gap := ""
	if cut := o.total - int64(len(o.head)+len(tail)); cut > 0 {
		gap = fmt.Sprintf("\n[Output was truncated: %d bytes are left out here]\n", cut)
	}
	return asText(string(o.head[start:]) + gap + string(tail))
}

// asText replaces invalid UTF-8 and NUL bytes, which model APIs and databases
// reject.
func asText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

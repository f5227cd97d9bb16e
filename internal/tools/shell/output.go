package shell

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/mask"
)

// hintSample is how much of a command's untranslated output is kept for hints.
const hintSample = 16 << 10

// An output keeps the start and the end of what a command prints: the first
// error and the summary are usually in those.
type output struct {
	limit int
	// masker may be nil. It is asked at each write, since a job outlives the values of its call.
	masker func() *mask.Masker

	mu         sync.Mutex
	stream     mask.Stream
	head, tail []byte
	total      int64
	shown      int // how much of head has been streamed
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.masker == nil {
		o.write(p)
	} else {
		o.write(o.stream.Next(o.masker(), p))
	}
	return len(p), nil
}

// end adds what masking has held back. Call it after the command has ended.
func (o *output) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.masker != nil {
		o.write(o.stream.End(o.masker()))
	}
}

func (o *output) write(p []byte) {
	o.total += int64(len(p))
	n := min(len(p), o.limit-o.limit/2-len(o.head))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, p[n:]...)
	if len(o.tail) > o.limit {
		o.tail = o.tail[:copy(o.tail, o.tail[len(o.tail)-o.limit/2:])]
	}
}

// next returns the part of head that has not been streamed yet, up to the last
// complete character.
func (o *output) next() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := o.head[o.shown:]
	text = text[:completeLen(text)]
	o.shown += len(text)
	return asText(string(text))
}

// rest returns everything that next has not returned. Call it after the command
// has ended.
func (o *output) rest() string {
	o.end()
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.format(o.shown, asText)
}

// String returns the output as the model sees it.
func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.format(0, forModel)
}

// take is like String, but empties o. If more may follow, it leaves behind a
// character or an escape sequence that is not complete.
func (o *output) take(more bool) string {
	if !more {
		o.end()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	last := &o.head
	if len(o.tail) > 0 {
		last = &o.tail
	}
	var unfinished []byte
	if more {
		n := completeLen(*last)
		if at := unfinishedEscape.FindIndex((*last)[:n]); at != nil {
			n = at[0]
		}
		*last, unfinished = (*last)[:n], slices.Clone((*last)[n:])
		o.total -= int64(len(unfinished))
	}
	text := o.format(0, forModel)
	o.head, o.tail, o.total = nil, nil, 0
	o.write(unfinished)
	return text
}

var unfinishedEscape = regexp.MustCompile(`\x1b(\[[0-9;?]{0,32})?$`)

// size returns how many bytes have been written and not taken.
func (o *output) size() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.total
}

func (o *output) format(start int, clean func(string) string) string {
	head, tail := string(o.head[start:]), string(o.tail[max(0, len(o.tail)-o.limit/2):])
	if cut := o.total - int64(len(o.head)+len(tail)); cut > 0 {
		return fmt.Sprintf("%s\n[Output was truncated: %d bytes are left out here]\n%s", clean(head), cut, clean(tail))
	}
	return clean(head + tail)
}

// completeLen returns the length of text without an incomplete character at its end.
func completeLen(text []byte) int {
	for i := max(0, len(text)-utf8.UTFMax+1); i < len(text); i++ {
		if !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}

func forModel(output string) string { return asText(plainText(output)) }

// asText replaces invalid UTF-8 and NUL bytes, which model APIs and databases
// reject.
func asText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

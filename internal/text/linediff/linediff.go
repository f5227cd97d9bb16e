// Package linediff writes the unified diff of two texts of any size, in bounded
// time and memory.
//
// It skips equal text as a stream. At a difference it reads a window of lines
// from each side and matches those. The diff is always correct, but it need not
// be the shortest if the texts are out of step by more than a window.
package linediff

import (
	"context"
	"errors"
	"io"
)

const (
	// maxOutput is the size at which a diff is cut.
	maxOutput = 4 << 20
	// maxLine is the size of the longest line that is shown whole.
	maxLine = 2 << 20
	// A window ends at whichever of these limits comes first.
	windowLines, windowBytes = 100_000, 4 << 20
	// maxWork bounds the time spent on matching. One unit is a step of the search,
	// and a line in a window costs lineWork of them.
	maxWork, lineWork = 1 << 29, 32

	contextLines = 3
)

// A Text is one side of a comparison.
type Text struct {
	// Open returns the text from its start. It may be called more than once.
	Open func() (io.ReadCloser, error)
	// Size is about the number of bytes that Open yields.
	Size int64
}

// Hunks returns the hunks of a unified diff, without the file header, or "" if the
// texts are equal. Bytes that are not UTF-8 are shown as Latin-1. Wherever it
// leaves something out, a line that begins with a backslash says so.
func Hunks(ctx context.Context, before, after Text) (string, error) {
	a, err := newReader(before)
	if err != nil {
		return "", err
	}
	defer a.Close()
	b, err := newReader(after)
	if err != nil {
		return "", err
	}
	defer b.Close()

	c := &comparison{a: a, b: b, out: printer{before: before, after: after}}
	for c.work < maxWork && (!a.ended() || !b.ended()) {
		if err := errors.Join(ctx.Err(), a.err, b.err); err != nil {
			return "", err
		}
		c.advance()
	}
	diff := c.out.finish(a.ended() && b.ended())
	return diff, errors.Join(a.err, b.err, c.out.err)
}

type comparison struct {
	a, b *reader
	out  printer
	work int
}

// advance consumes some lines of one side or both.
func (c *comparison) advance() {
	a, b := c.a, c.b
	switch {
	case c.out.cut && a.ended():
		c.out.added += b.skipRest()
		return
	case c.out.cut && b.ended():
		c.out.deleted += a.skipRest()
		return
	case len(a.lines) == 0 && len(b.lines) == 0 && !c.out.inHunk():
		c.out.skip(skipEqual(a, b))
	}
	a.fill(1)
	b.fill(1)
	if len(a.lines) > 0 && len(b.lines) > 0 && a.lines[0].key == b.lines[0].key {
		b.take(1)
		c.out.same(a.take(1)[0])
		c.work += lineWork / 8
		return
	}
	a.fill(windowLines)
	b.fill(windowLines)
	c.work += lineWork * (len(a.lines) + len(b.lines))
	c.compareWindows()
}

func (c *comparison) compareWindows() {
	a, b := c.a, c.b
	pairs := match(a.lines, b.lines, &c.work)
	if len(pairs) == 0 {
		c.replaceWindows()
		return
	}
	// What lies near the end of a window may match better once more has been read.
	limit, next := pair{a.reliable(), b.reliable()}, pair{}
	for i, p := range pairs {
		if i > 0 && (p.a >= limit.a || p.b >= limit.b) {
			return
		}
		c.out.change(a.take(p.a-next.a), b.take(p.b-next.b))
		b.take(1)
		c.out.same(a.take(1)[0])
		next = pair{p.a + 1, p.b + 1}
	}
}

// replaceWindows handles windows with no line in common. If one side has much
// more left, its window is probably part of a long insertion or deletion, and the
// other window waits for the end of that.
func (c *comparison) replaceWindows() {
	a, b := c.a, c.b
	switch surplus := a.left() - b.left(); {
	case !a.eof && surplus > a.bytes/2:
		c.out.change(a.take((len(a.lines)+1)/2), nil)
	case !b.eof && -surplus > b.bytes/2:
		c.out.change(nil, b.take((len(b.lines)+1)/2))
	default:
		c.out.change(a.take(len(a.lines)), b.take(len(b.lines)))
	}
}

package linediff

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// excerptSize is how much of a line over maxLine is shown.
	excerptSize = 1000
	// maxLocated is for how many such lines the excerpt shows the first difference.
	// Each costs another read of both texts.
	maxLocated = 3
)

// A printer groups lines into hunks. Once its output is full, it only counts them.
type printer struct {
	before, after  Text
	out, hunk      bytes.Buffer
	at, start      pair   // the lines before the next one, and before the hunk
	equal          []line // since the last change, and not yet printed
	added, deleted int
	located        int
	cut            bool
	err            error
}

func (p *printer) inHunk() bool { return p.hunk.Len() > 0 }

// skip passes over equal lines outside a hunk.
func (p *printer) skip(n int) {
	if n > 0 {
		n += len(p.equal)
		p.at, p.equal = pair{p.at.a + n, p.at.b + n}, p.equal[:0]
	}
}

func (p *printer) same(l line) {
	if p.equal = append(p.equal, l); len(p.equal) > 2*contextLines {
		p.endHunk()
		p.keepContext()
	}
}

// keepContext drops the equal lines that would not precede a change.
func (p *printer) keepContext() {
	n := max(0, len(p.equal)-contextLines)
	p.at, p.equal = pair{p.at.a + n, p.at.b + n}, append(p.equal[:0], p.equal[n:]...)
}

func (p *printer) printEqual(n int) {
	for _, l := range p.equal[:n] {
		p.print(' ', l, 0)
	}
	p.equal = append(p.equal[:0], p.equal[n:]...)
}

func (p *printer) change(deleted, added []line) {
	p.deleted, p.added = p.deleted+len(deleted), p.added+len(added)
	if p.cut || len(deleted)+len(added) == 0 {
		return
	}
	if !p.inHunk() {
		p.keepContext()
		p.start = p.at
	}
	p.printEqual(len(p.equal))
	columns := map[int]int64{}
	for i := range min(len(deleted), len(added)) {
		if deleted[i].long() && added[i].long() && p.located < maxLocated {
			p.located++
			columns[i] = p.locate(&deleted[i], &added[i])
		}
	}
	for i, l := range deleted {
		p.print('-', l, columns[i])
	}
	for i, l := range added {
		p.print('+', l, columns[i])
	}
}

// locate replaces the text of two long lines with excerpts around their first
// difference, and returns the column at which the excerpts begin.
func (p *printer) locate(before, after *line) (column int64) {
	a, err := openAt(p.before, before.offset)
	if err != nil {
		p.err = err
		return 0
	}
	defer a.Close()
	b, err := openAt(p.after, after.offset)
	if err != nil {
		p.err = err
		return 0
	}
	defer b.Close()
	for {
		x, y := a.peek(), b.peek()
		n := commonPrefix(x, y) - excerptSize/4
		for n > 0 && !utf8.RuneStart(x[n]) {
			n--
		}
		if n <= 0 {
			before.text = string(x[:min(int64(len(x)), excerptSize, before.size-column)])
			after.text = string(y[:min(int64(len(y)), excerptSize, after.size-column)])
			p.err = errors.Join(p.err, a.err, b.err)
			return column
		}
		n = int(min(int64(n), before.size-column, after.size-column))
		if n == 0 { // the lines are equal
			return 0
		}
		a.discard(n)
		b.discard(n)
		column += int64(n)
	}
}

func openAt(text Text, offset int64) (*reader, error) {
	r, err := newReader(text)
	if err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.Discard, r.in, offset); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (p *printer) print(sign byte, l line, column int64) {
	if p.cut = p.cut || p.out.Len()+p.hunk.Len() > maxOutput; p.cut {
		return
	}
	if sign != '+' {
		p.at.a++
	}
	if sign != '-' {
		p.at.b++
	}
	text, ended := strings.CutSuffix(l.text, "\n")
	p.hunk.WriteByte(sign)
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == 0:
			r = '␀'
		case size == 1:
			r = rune(text[0])
		}
		p.hunk.WriteRune(r)
		text = text[size:]
	}
	p.hunk.WriteByte('\n')
	if l.long() {
		fmt.Fprintf(&p.hunk, "\\ This line is cut: only bytes %d to %d of its %d are shown.\n", column+1, column+int64(len(l.text)), l.size)
	} else if !ended {
		p.hunk.WriteString("\\ No newline at end of file\n")
	}
}

func (p *printer) endHunk() {
	if !p.inHunk() {
		return
	}
	wasCut := p.cut
	p.printEqual(min(len(p.equal), contextLines))
	p.cut = wasCut // missing context leaves no change out
	fmt.Fprintf(&p.out, "@@ -%s +%s @@\n", span(p.start.a, p.at.a), span(p.start.b, p.at.b))
	_, _ = p.hunk.WriteTo(&p.out) // a buffer takes everything
}

// span formats the lines after from, up to and including to.
func span(from, to int) string {
	switch to - from {
	case 0:
		return fmt.Sprintf("%d,0", from)
	case 1:
		return strconv.Itoa(to)
	}
	return fmt.Sprintf("%d,%d", from+1, to-from)
}

// finish returns the diff. The web page reads the counts in its last line.
func (p *printer) finish(complete bool) string {
	p.endHunk()
	switch {
	case !complete:
		fmt.Fprintf(&p.out, "\\ The diff is cut here, and the rest differs too much to compare. So far: %d added, %d deleted.\n", p.added, p.deleted)
	case p.cut:
		fmt.Fprintf(&p.out, "\\ The diff is cut here, at %d MiB. Lines in the whole change: %d added, %d deleted.\n", maxOutput>>20, p.added, p.deleted)
	}
	return p.out.String()
}

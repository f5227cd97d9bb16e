package builtin

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	rowSize   = 5_000    // bytes of a line in one row
	lookAhead = 16 << 20 // how many bytes past a page are scanned to count lines for the footer
)

// A page reads numbered rows from a stream, and keeps in memory only the rows that
// it shows. A long line is split into several rows.
type page struct {
	in     *bufio.Reader
	budget int
	// The position of the next row: a zero-based line, and a byte offset in that line.
	line, column int

	text  []byte // the text of all rows, concatenated
	rows  []row
	notes []string
}

var pages = sync.Pool{New: func() any { return &page{in: bufio.NewReaderSize(nil, readBuffer)} }}

// newPage returns a page from the pool. The caller must call release.
func newPage(file io.Reader) *page {
	p := pages.Get().(*page)
	p.in.Reset(file)
	return p
}

func (p *page) release() {
	p.in.Reset(nil)
	*p = page{in: p.in, text: p.text[:0], rows: p.rows[:0]}
	pages.Put(p)
}

type row struct {
	line, part int // shown as "5" or "5.1"
	width      int // of that label
	end        int // in page.text
}

func (p *page) read(ctx context.Context, limit int) (string, error) {
	first := p.line
	skipped, atEnd, err := skipLines(ctx, p.in, first, math.MaxInt64)
	switch {
	case err != nil:
		return "", err
	case atEnd && skipped == 0:
		return "[The file is empty.]", nil
	case atEnd:
		return "", fmt.Errorf("offset %d is past the end: the file has %s", first, count(skipped, "line"))
	}
	if err := p.skipColumns(ctx); err != nil {
		return "", err
	}
	if err := p.fill(limit); err != nil {
		return "", err
	}
	if !utf8.Valid(p.text) {
		p.notes = append(p.notes, "[This is not UTF-8: bytes that could not be read are shown as \uFFFD.]")
	}
	rest, atEnd, err := skipLines(ctx, p.in, math.MaxInt, lookAhead)
	if err != nil {
		return "", err
	}
	if rest > 0 {
		p.footer(first, rest, atEnd)
	}
	return p.render(), nil
}

// skipLines skips n lines, or stops after about maxBytes. It returns the number of
// lines skipped, counting a partial one, and whether it reached the end of the
// input.
func skipLines(ctx context.Context, in *bufio.Reader, n int, maxBytes int64) (lines int, atEnd bool, err error) {
	unfinished := 0
	for {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			return lines + unfinished, true, nil
		} else if err = errors.Join(err, ctx.Err()); err != nil || lines == n || maxBytes <= 0 {
			return lines + unfinished, false, err
		}
		chunk, _ := in.Peek(in.Buffered())
		size := len(chunk)
		if ends := bytes.Count(chunk, []byte{'\n'}); ends < n-lines {
			lines += ends
		} else {
			for size = 0; lines < n; lines++ {
				size += bytes.IndexByte(chunk[size:], '\n') + 1
			}
		}
		if unfinished = 1; chunk[size-1] == '\n' {
			unfinished = 0
		}
		maxBytes -= int64(size)
		_, _ = in.Discard(size) // it is in the buffer
	}
}

func (p *page) skipColumns(ctx context.Context) error {
	for left := p.column; left > 0; {
		chunk, err := p.in.Peek(min(left, readBuffer))
		if errors.Is(err, io.EOF) || bytes.IndexByte(chunk, '\n') >= 0 {
			return fmt.Errorf("column %d is past the end of line %d", p.column, p.line+1)
		} else if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		left -= len(chunk)
		_, _ = p.in.Discard(len(chunk)) // it is in the buffer
	}
	return nil
}

// fill reads rows until the page has limit lines or its budget is spent.
func (p *page) fill(limit int) error {
	size := min(rowSize, p.budget/4) // a row fits even if all of it turns into U+FFFD
	used, labelWidth := 0, 0
	for lines := 0; lines < limit; {
		// Peeking past the buffer's content would cost a read for every row.
		chunk, _ := p.in.Peek(min(p.in.Buffered(), size+2))
		end := bytes.IndexByte(chunk, '\n')
		if end < 0 {
			var err error
			if chunk, err = p.in.Peek(size + 2); err != nil && !errors.Is(err, io.EOF) {
				return err
			} else if len(chunk) == 0 {
				return nil
			}
			end = bytes.IndexByte(chunk, '\n')
		}
		text, taken, whole := chunk, len(chunk), true
		if end >= 0 {
			text, taken = bytes.TrimSuffix(chunk[:end], []byte{'\r'}), end+1
		}
		if len(text) > size {
			taken = runeBoundary(text, size)
			text, whole = text[:taken], false
		}

		next := row{line: p.line + 1, part: (p.column + size - 1) / size, end: len(p.text) + len(text)}
		if len(p.rows) > 0 && p.column > 0 {
			next.part = p.rows[len(p.rows)-1].part + 1
		}
		next.width = digits(next.line)
		if next.part > 0 {
			next.width += 1 + digits(next.part)
		}
		labelWidth = max(labelWidth, next.width)
		if used += len(text); !utf8.Valid(text) {
			used += 2 * len(text)
		}
		if used+(len(p.rows)+1)*(labelWidth+3) > p.budget {
			return nil
		}
		p.text, p.rows = append(p.text, text...), append(p.rows, next)
		if p.column += taken; whole {
			p.line, p.column = p.line+1, 0
			lines++
		}
		_, _ = p.in.Discard(taken) // it is in the buffer
	}
	return nil
}

// footer adds a note that says which lines were shown and how to continue. The
// count of remaining lines, rest, is exact only if counted is true.
func (p *page) footer(first, rest int, counted bool) {
	note := fmt.Sprintf("[Lines %d-%d", first+1, p.rows[len(p.rows)-1].line)
	if counted {
		note += fmt.Sprintf(" of %d", p.line+rest)
	}
	if p.column > 0 {
		note += fmt.Sprintf("; line %d goes on. Continue with offset=%d and column=%d, or skip it with offset=%[1]d.]", p.line+1, p.line, p.column)
	} else {
		note += fmt.Sprintf(". Continue with offset=%d.]", p.line)
	}
	p.notes = append(p.notes, note)
}

func (p *page) render() string {
	width := 0
	for _, r := range p.rows {
		width = max(width, r.width)
	}
	var out strings.Builder
	out.Grow(len(p.text) + len(p.rows)*(width+3))
	var label [48]byte
	start := 0
	for i, r := range p.rows {
		if i > 0 {
			out.WriteByte('\n')
		}
		for range width - r.width {
			out.WriteByte(' ')
		}
		out.Write(append(r.label(label[:0]), ' ', ' '))
		out.Write(p.text[start:r.end])
		start = r.end
	}
	for _, note := range p.notes {
		out.WriteString("\n" + note)
	}
	if text := out.String(); utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(out.String(), "\uFFFD")
}

func (r row) label(to []byte) []byte {
	if to = strconv.AppendInt(to, int64(r.line), 10); r.part > 0 {
		to = strconv.AppendInt(append(to, '.'), int64(r.part), 10)
	}
	return to
}

func digits(n int) (count int) {
	for ; n > 0; n /= 10 {
		count++
	}
	return count
}

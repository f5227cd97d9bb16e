// Package markdown renders a model's reply for a terminal while it arrives.
//
// A row in the scrollback cannot be changed, and goldmark parses only whole
// documents. This package therefore follows the blocks itself, a line at a time,
// and leaves the text within them to goldmark. Line breaks are kept, and HTML is
// shown as written.
package markdown

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

const (
	// maxHeld is the size in bytes at which an unfinished line, paragraph or table is
	// rendered as it stands. It keeps the time for a reply linear.
	maxHeld = 16 << 10
	// maxDepth is how deeply lists and quotes nest. Further markers are text.
	maxDepth = 16
	// minWidth is the least room that text is given, however deeply it is nested.
	minWidth = 8
)

// A Stream turns the pieces of one reply into rows, which are escaped. Only Style
// and Width need to be set, and Width may change between calls.
type Stream struct {
	Style term.Style
	Width int

	partial   string      // the line that has not ended
	open      []container // from the outermost
	fence     *fence      // the open code block
	paragraph []string
	table     []string // the header, the delimiter and the rows
	held      int      // the size of paragraph or table
	began     bool     // a row has been made
	spaced    bool     // an empty row is due before the next one
	rows      []string // finished, and not yet returned
}

// A container is an open quote or list item.
type container struct {
	indent int    // of an item's content in the source; zero for a quote
	marker string // what precedes its next row
}

// Add takes the next piece of the reply, and returns the rows that it finishes.
func (s *Stream) Add(text string) []string {
	for piece := range strings.Lines(text) {
		line, ended := strings.CutSuffix(s.partial+piece, "\n")
		for len(line) > maxHeld {
			at := breakPoint(line)
			s.line(line[:at])
			line = line[at:]
		}
		if s.partial = line; ended {
			s.endLine()
		}
	}
	return s.take()
}

// breakPoint returns where to end the first part of a line longer than maxHeld.
func breakPoint(line string) int {
	at := maxHeld
	if space := strings.LastIndexByte(line[:at], ' '); space > at/2 {
		return space + 1
	}
	for at > maxHeld-utf8.UTFMax && !utf8.RuneStart(line[at]) {
		at--
	}
	return at
}

// End returns the remaining rows, and readies s for another reply.
func (s *Stream) End() []string {
	if s.partial != "" {
		s.endLine()
	}
	s.flush()
	rows := s.rows
	*s = Stream{Style: s.Style, Width: s.Width}
	return rows
}

// Preview returns a function that gives the rows that [Stream.End] would return
// now. Any goroutine may call it, whatever happens to s meanwhile.
func (s *Stream) Preview() func() []string {
	now := *s
	now.open, now.paragraph, now.table = slices.Clone(s.open), slices.Clip(s.paragraph), slices.Clip(s.table)
	return func() []string {
		ending := now
		ending.open = slices.Clone(now.open)
		return ending.End()
	}
}

func (s *Stream) take() (rows []string) {
	rows, s.rows = s.rows, nil
	return rows
}

func (s *Stream) endLine() {
	s.line(strings.TrimSuffix(s.partial, "\r"))
	s.partial = ""
}

func (s *Stream) line(line string) {
	depth, rest := s.continued(line)
	if depth < len(s.open) {
		s.flush()
		s.open, s.fence = s.open[:depth], nil
	}
	if s.fence != nil {
		s.code(rest)
		return
	}
	for len(s.open) < maxDepth && !isRule(rest) {
		inner, content, ok := s.opened(rest)
		if !ok {
			break
		}
		s.flush()
		s.space()
		s.open, rest = append(s.open, inner), content
	}
	s.leaf(rest)
	if s.held > maxHeld {
		header := slices.Clip(s.table[:min(len(s.table), 2)])
		if s.flush(); len(strings.Join(header, "")) < maxHeld/2 {
			s.table = header // the rows that follow make another table
		}
	}
}

// continued returns how many of the open containers a line continues, and the line
// without their markers.
func (s *Stream) continued(line string) (depth int, rest string) {
	for depth, c := range s.open {
		switch inner, quoted := cutQuote(line); {
		case c.indent == 0 && quoted:
			line = inner
		case c.indent == 0:
			return depth, line
		// Two spaces past the marker are enough, though CommonMark wants three under "1.".
		case isBlank(line) || indentOf(line) >= c.indent-ansi.StringWidthWc(c.marker)+2:
			line = unindent(line, c.indent)
		default:
			return depth, line
		}
	}
	return len(s.open), line
}

// opened returns the container that a line begins with, and its content.
func (s *Stream) opened(line string) (c container, content string, ok bool) {
	if content, ok = cutQuote(line); ok {
		return container{marker: s.Style.Dim("┃ ")}, content, true
	}
	marker, content, ok := cutItem(line)
	if !ok || s.isCode(line) {
		return c, "", false
	}
	c.indent = indentOf(line) + len(marker) + 1
	if c.marker = marker + " "; len(marker) == 1 {
		c.marker = "• "
	}
	return c, content, true
}

// isCode reports whether a line is indented code.
func (s *Stream) isCode(line string) bool { return indentOf(line) >= 4 && s.paragraph == nil }

// leaf handles what a line holds within its containers.
func (s *Stream) leaf(line string) {
	text := strings.TrimSpace(line)
	level, title := cutHeading(text)
	switch opening := openFence(line); {
	case text == "":
		s.flush()
		if last := len(s.open) - 1; last >= 0 && s.open[last].indent > 0 && !isBlank(s.open[last].marker) {
			s.add("") // an empty item
		} else {
			s.spaced = s.began
		}
	case s.isCode(line):
		s.flush()
		s.add(term.Escape(line))
	case opening != nil:
		s.flush()
		s.fence = opening
		s.add(s.Style.Dim(term.Line(text)))
	case level > 0:
		s.flush()
		s.heading(level, title)
	case len(s.paragraph) == 1 && len(text) > 2 && strings.Trim(text, "=") == "":
		title, s.paragraph, s.held = s.paragraph[0], nil, 0
		s.heading(1, title)
	case isRule(line):
		s.flush()
		s.add(s.Style.Dim(strings.Repeat("─", s.room()-1)))
	case s.table != nil && strings.Contains(text, "|"):
		s.table, s.held = append(s.table, text), s.held+len(line)
	case s.paragraph != nil && isDelimiter(text, s.paragraph[len(s.paragraph)-1]):
		last := len(s.paragraph) - 1
		header := s.paragraph[last]
		s.paragraph = s.paragraph[:last]
		s.flush()
		s.table = []string{header, text}
	default:
		if s.table != nil {
			s.flush()
		}
		s.paragraph, s.held = append(s.paragraph, text), s.held+len(line)
	}
}

func (s *Stream) code(line string) {
	if s.fence.closedBy(line) {
		s.fence = nil
		s.add(s.Style.Dim(strings.TrimSpace(line)))
		return
	}
	line = term.Escape(unindent(line, s.fence.indent))
	if s.fence.diff {
		line = s.Style.DiffLine(line)
	}
	s.add(line) // not wrapped, so that it can be copied
}

func (s *Stream) heading(level int, title string) {
	look := bold
	if level <= 2 {
		look |= underlined
	}
	widest := 0
	for _, row := range term.Wrap(inline(title, s.Style, look), s.room()) {
		s.add(row)
		widest = max(widest, ansi.StringWidthWc(row))
	}
	if !s.Style.Color && widest > 0 {
		s.add(strings.Repeat([]string{"═", "─", "╌"}[min(level, 3)-1], min(widest, s.room()-1)))
	}
}

// flush renders the open paragraph or table.
func (s *Stream) flush() {
	if len(s.paragraph) > 0 {
		for line := range strings.SplitSeq(inline(strings.Join(s.paragraph, "\n"), s.Style, plain), "\n") {
			s.add(term.Wrap(line, s.room())...)
		}
	}
	if s.table != nil {
		s.add(newTable(s.table, s.Style).rows(s.room() - 1)...)
	}
	s.paragraph, s.table, s.held = nil, nil, 0
}

// room returns the width that is left within the open containers.
func (s *Stream) room() int {
	room := s.Width
	for _, c := range s.open {
		room -= ansi.StringWidthWc(c.marker)
	}
	return max(room, minWidth)
}

// space makes the empty row that is due, if any.
func (s *Stream) space() {
	if s.spaced {
		s.spaced = false
		s.rows = append(s.rows, strings.TrimRight(s.prefix(), " "))
	}
}

// add finishes rows within the open containers.
func (s *Stream) add(rows ...string) {
	s.space()
	for _, row := range rows {
		s.began, s.rows = true, append(s.rows, s.prefix()+row)
	}
}

// prefix returns the containers' markers. An item shows its own only once.
func (s *Stream) prefix() string {
	var prefix strings.Builder
	for i, c := range s.open {
		if prefix.WriteString(c.marker); c.indent > 0 {
			s.open[i].marker = strings.Repeat(" ", ansi.StringWidthWc(c.marker))
		}
	}
	return prefix.String()
}

package shell

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

const controls = "\x1b\r\b\a"

// plainText removes escape sequences from a program's output, and keeps only
// the last version of each line that the program redrew.
func plainText(output string) string {
	if !strings.ContainsAny(output, controls) {
		return output
	}
	s := screen{lines: [][]byte{nil}}
	for line := range strings.Lines(output) {
		// An unfinished sequence ends with its line, so that it cannot hide the rest.
		line, ended := strings.CutSuffix(line, "\n")
		for line != "" {
			line = line[s.consume(line):]
		}
		if ended {
			if s.row == len(s.lines)-1 {
				s.lines = append(s.lines, nil)
			}
			s.move(1)
		}
	}
	return string(bytes.Join(s.lines, []byte("\n")))
}

// A screen follows a cursor from line to line. Unlike a terminal, it replaces a
// whole line that is written again, and ignores a request to clear everything,
// which would lose earlier errors.
type screen struct {
	lines   [][]byte
	row     int
	atStart bool
}

// consume handles the text or the control at the start of line, and returns its length.
func (s *screen) consume(line string) int {
	switch line[0] {
	case '\x1b':
		sequence, _, n, _ := ansi.DecodeSequence(line, ansi.NormalState, nil)
		if command, ok := strings.CutPrefix(sequence, "\x1b["); ok && command != "" {
			count, _ := strconv.Atoi(command[:len(command)-1]) // the default is zero
			s.control(command[len(command)-1], count)
		}
		return max(n, 1)
	case '\r':
		s.atStart = true
	case '\b':
		s.back(1)
	case '\a':
	default:
		n := strings.IndexAny(line, controls)
		if n < 0 {
			n = len(line)
		}
		s.eraseToEnd()
		s.lines[s.row], s.atStart = append(s.lines[s.row], line[:n]...), false
		return n
	}
	return 1
}

func (s *screen) control(final byte, n int) {
	switch final {
	case 'A', 'F': // up
		s.move(-max(n, 1))
	case 'B', 'E': // down
		s.move(min(max(n, 1), len(s.lines)))
	case 'D': // left
		s.back(max(n, 1))
	case 'G': // to a column
		s.atStart = s.atStart || n <= 1
	case 'K': // erase in the line
		s.atStart = s.atStart || n > 0
		s.eraseToEnd()
	case 'J': // erase in the screen
		if n == 0 {
			s.eraseToEnd()
			s.lines = s.lines[:s.row+1]
		}
	}
}

func (s *screen) move(rows int) {
	s.row, s.atStart = min(max(s.row+rows, 0), len(s.lines)-1), true
}

func (s *screen) eraseToEnd() {
	if s.atStart {
		s.lines[s.row] = s.lines[s.row][:0]
	}
}

// back removes characters that are about to be written over.
func (s *screen) back(n int) {
	line := s.lines[s.row]
	for ; n > 0 && len(line) > 0 && !s.atStart; n-- {
		_, size := utf8.DecodeLastRune(line)
		line = line[:len(line)-size]
	}
	s.lines[s.row] = line
}

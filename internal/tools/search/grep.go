package search

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/text/textfile"
)

const (
	bufferSize = 64 << 10
	// A line longer than maxBuffer is searched in pieces that overlap by maxPatternSize.
	maxBuffer = 4 << 20
	// The length of the excerpt shown for a long line, and how much of it precedes the match.
	excerptSize, excerptLead = 400, 100
)

// Want selects what [Grep] reports about each file.
type Want int

// The values of Want.
const (
	Names  Want = iota // only that the file matches
	Counts             // the number of matching lines
	Lines              // the matching lines
)

// A Query describes what to search for. A match never spans lines.
type Query struct {
	Pattern string
	Regex   bool
	Want    Want
	// Limit is the maximum number of lines for [Lines], and of files otherwise.
	Limit int
}

// Grep searches the text files in a scope. It follows a symbolic link only if the
// link is the scope's root.
func Grep(ctx context.Context, view *gate.View, scope Scope, query Query) (Result, error) {
	match, err := newMatcher(query)
	if err != nil {
		return Result{}, err
	}
	found := collector{limit: query.Limit}
	var sawFile atomic.Bool
	ignored, err := scope.walk(ctx, view, func(entry gate.Entry) error {
		if !entry.Type().IsRegular() {
			return nil
		}
		if !sawFile.Load() && !entry.Hidden() {
			sawFile.Store(true)
		}
		if !found.needs(entry.Path()) {
			entry.Use() // so that whether the call needs approval does not depend on timing
			return nil
		}
		file, err := entry.Open()
		if err != nil {
			if _, denied := errors.AsType[*gate.DeniedError](err); denied || errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if errors.Is(err, fs.ErrPermission) {
				found.unreadable(entry.Path())
				return nil
			}
			return err
		}
		defer file.Close()
		s := scan{match: match, query: &query, masker: view.Masker(), line: 1}
		if err = s.read(ctx, file); err == nil && s.found.Count > 0 {
			s.found.Path = entry.Path()
			found.add(s.found)
		}
		return err
	})
	result := found.result(ignored)
	result.NoFiles = !sawFile.Load()
	return result, err
}

var buffers = sync.Pool{New: func() any { return new(make([]byte, bufferSize)) }}

// A scan searches one file.
type scan struct {
	match  *matcher
	query  *Query
	masker *mask.Masker
	found  File
	line   int  // the number of the line that the next chunk starts in; kept only for Lines
	hit    bool // that line began in an earlier chunk, and matched there
	split  bool // that line began in an earlier chunk
}

func (s *scan) read(ctx context.Context, file io.Reader) error {
	pooled := buffers.Get().(*[]byte)
	defer buffers.Put(pooled)
	buffer, pending := (*pooled)[:bufferSize], 0
	for first, sniffed := true, false; ctx.Err() == nil; first = false {
		n, last, err := fill(file, buffer[pending:])
		if err != nil {
			return err
		}
		data := buffer[:pending+n]
		if mark := textfile.BOMOf(data); first && mark != textfile.NoBOM {
			rest := io.MultiReader(bytes.NewReader(bytes.Clone(data[len(mark):])), file)
			file = mark.Encoding().NewDecoder().Reader(rest)
			continue
		}
		if !sniffed && bytes.IndexByte(data[:min(len(data), 8_000)], 0) >= 0 {
			return nil // binary, by git's test
		}
		sniffed = true

		end := len(data)
		if !last {
			end = bytes.LastIndexByte(data, '\n') + 1
		}
		switch {
		case end > 0 || last:
			if done := s.search(data[:end], last); done || last {
				return nil
			}
			pending, s.split = copy(buffer, data[end:]), false
		case len(buffer) < maxBuffer:
			buffer, pending = slices.Grow(data, len(data))[:2*len(data)], len(data)
			*pooled = buffer
		default:
			if s.searchPiece(data) {
				return nil
			}
			pending, s.split = copy(buffer, data[len(data)-maxPatternSize:]), true
		}
	}
	return ctx.Err()
}

// fill is like io.ReadFull, but distinguishes a short file from a truncated
// download. io.ReadFull reports both as io.ErrUnexpectedEOF.
func fill(file io.Reader, buffer []byte) (n int, atEnd bool, err error) {
	for n < len(buffer) {
		read, err := file.Read(buffer[n:])
		if n += read; errors.Is(err, io.EOF) {
			return n, true, nil
		} else if err != nil {
			return n, false, err
		}
	}
	return n, false, nil
}

// search searches a chunk of whole lines, and reports whether the scan can stop.
func (s *scan) search(chunk []byte, last bool) bool {
	if s.split {
		line, rest, _ := bytes.Cut(chunk, []byte{'\n'})
		if at := s.match.inPiece(line, s.split, false); !s.hit && at >= 0 && s.record(line, at) {
			return true
		}
		chunk, s.hit = rest, false
		s.line++
	}
	counted := 0
	for line := range s.match.lines(chunk) {
		s.countLines(chunk[counted:line.start])
		if counted = line.start; s.record(chunk[line.start:line.end], line.at) {
			return true
		}
	}
	if !last {
		s.countLines(chunk[counted:])
	}
	return false
}

// searchPiece searches part of a line that continues in the next chunk.
func (s *scan) searchPiece(piece []byte) bool {
	if s.hit {
		return false
	}
	at := s.match.inPiece(piece, s.split, true)
	s.hit = at >= 0
	return s.hit && s.record(piece, at)
}

func (s *scan) countLines(text []byte) {
	if s.query.Want == Lines {
		s.line += bytes.Count(text, []byte{'\n'})
	}
}

func (s *scan) record(line []byte, at int) (enough bool) {
	if s.found.Count++; s.query.Want != Lines {
		return s.query.Want == Names
	}
	if len(line) > excerptSize { // the excerpt could cut a value in two
		line, at = s.masker.Bytes(line), len(s.masker.Bytes(line[:at]))
		at = min(at, len(line))
	}
	s.found.Lines = append(s.found.Lines, Line{s.line, excerpt(bytes.TrimSuffix(line, []byte{'\r'}), at)})
	return s.found.Count > s.query.Limit // one extra line tells the collector that there are more
}

func excerpt(line []byte, at int) string {
	if len(line) <= excerptSize {
		return strings.ToValidUTF8(string(line), "\uFFFD")
	}
	start := max(0, at-excerptLead)
	end := min(len(line), start+excerptSize)
	text := strings.ToValidUTF8(string(line[start:end]), "")
	if start > 0 {
		text = "…" + text
	}
	if end < len(line) {
		text += "…"
	}
	return text
}

package builtin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

// maxEditSize bounds a file before and after an edit, which holds it in memory.
const maxEditSize = 64 << 20

type editArgs struct {
	Path       string `json:"file_path" jsonschema:"Absolute path."`
	Old        string `json:"old_string"`
	New        string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"Replace every match. Default: false"`
}

func editFile(ctx context.Context, view *gate.View, in editArgs) ([]llm.Part, error) {
	// First, so that nobody is asked to allow the read for an edit that can't be made.
	if verdict, err := view.Judge(ctx, policy.Write, in.Path); err != nil {
		return nil, err
	} else if verdict.Mode == policy.Deny {
		return nil, &gate.DeniedError{Verdict: verdict}
	}
	file, err := view.Open(ctx, in.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	before, err := io.ReadAll(io.LimitReader(file, maxEditSize+1))
	if err != nil {
		return nil, err
	}
	after, matches, err := in.apply(before)
	if err != nil {
		return nil, fmt.Errorf("%s was not changed: %w", printable(in.Path), err)
	}
	if err := view.Write(ctx, in.Path, bytes.NewReader(after)); err != nil {
		return nil, err
	}
	return reply("Made " + count(matches, "replacement") + " in " + printable(in.Path) + ".")
}

// apply edits a file's bytes, in the file's own encoding.
func (e editArgs) apply(data []byte) (edited []byte, matches int, err error) {
	if len(data) > maxEditSize {
		return nil, 0, fmt.Errorf("it is over %d MiB, the most that edit_file takes", maxEditSize>>20)
	}
	mark := textfile.BOMOf(data)
	text := data[len(mark):]
	if mark.Wide() {
		text, err = mark.Encoding().NewDecoder().Bytes(text)
		if again, encodeErr := mark.Encode(text); err != nil || encodeErr != nil || !bytes.Equal(again, data) {
			return nil, 0, errors.New("it is damaged UTF-16, and an edit would change other bytes too")
		}
	} else if isBinary(data[:min(len(data), sniffSize)]) {
		return nil, 0, errors.New("it is binary")
	}
	if edited, matches, err = e.replace(string(text)); err != nil || mark == textfile.NoBOM {
		return edited, matches, err
	}
	edited, err = mark.Encode(edited)
	return edited, matches, err
}

// replace matches as read_file shows, with CRLF as LF, and splices the raw text.
func (e editArgs) replace(raw string) ([]byte, int, error) {
	text, old := toLF(raw), toLF(e.Old)
	switch {
	case old == "" && raw == "":
		return []byte(e.New), 1, nil
	case old == "":
		return nil, 0, errors.New("old_string is empty, but the file is not. To add text, name what stands beside it")
	case old == toLF(e.New):
		return nil, 0, errors.New("old_string and new_string are the same, line ends aside")
	}
	first := strings.Index(text, old)
	if first < 0 {
		return nil, 0, explainMiss(text, old)
	}
	if !e.ReplaceAll && strings.Contains(text[first+1:], old) {
		return nil, 0, explainMany(text, old)
	}

	// What the two strings share at either end is left alone, with its line ends.
	head, tail := sharedEnds(old, e.New)
	insert := e.New[head : len(e.New)-tail]
	if err := checkCharset(raw, insert); err != nil {
		return nil, 0, err
	}
	matches := strings.Count(text, old)
	size := int64(len(raw)) + int64(matches)*int64(len(e.New)-len(old))
	if size > maxEditSize {
		return nil, 0, fmt.Errorf("the result would be over %d MiB", maxEditSize>>20)
	}
	out := make([]byte, 0, size)
	at := cursor{raw: raw}
	for from, copied, left := 0, 0, matches; ; left-- {
		if left == 0 {
			return append(out, raw[copied:]...), matches, nil
		}
		from += strings.Index(text[from:], old) + len(old)
		start, end := at.seek(from-len(old)+head), at.seek(from-tail)
		out = append(out, raw[copied:start]...)
		out = appendWithLineEnds(out, insert, raw[start:end], at.lineEnd)
		copied = end
	}
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// sharedEnds returns the lengths of a prefix and a suffix that old, which has no
// CRLF, shares with replacement. Neither splits a CRLF of the replacement.
func sharedEnds(old, replacement string) (head, tail int) {
	most := min(len(old), len(replacement))
	for head < most && old[head] == replacement[head] && old[head] != '\r' {
		head++
	}
	for head+tail < most && old[len(old)-1-tail] == replacement[len(replacement)-1-tail] &&
		!strings.HasSuffix(replacement[:len(replacement)-tail], "\r\n") {
		tail++
	}
	return head, tail
}

// A cursor turns rising offsets in the LF form of raw into offsets in raw.
type cursor struct {
	raw       string
	at, atLF  int
	endOfLine int // of the line last asked about, so that many matches in one line scan it once
	ending    string
}

func (c *cursor) seek(offset int) int {
	for ; c.atLF < offset; c.atLF++ {
		if strings.HasPrefix(c.raw[c.at:], "\r\n") {
			c.at++
		}
		c.at++
	}
	return c.at
}

// lineEnd returns how the cursor's line ends or, if it doesn't, the line before.
func (c *cursor) lineEnd() string {
	if c.ending != "" && c.at <= c.endOfLine {
		return c.ending
	}
	i := strings.IndexByte(c.raw[c.at:], '\n')
	if i >= 0 {
		i += c.at
		c.endOfLine = i
	} else {
		i, c.endOfLine = strings.LastIndexByte(c.raw, '\n'), len(c.raw)
	}
	if c.ending = "\n"; i > 0 && c.raw[i-1] == '\r' {
		c.ending = "\r\n"
	}
	return c.ending
}

// appendWithLineEnds gives the lines of insert the ends of those they replace,
// in order, and any further ones the local end. An explicit CRLF stays.
func appendWithLineEnds(out []byte, insert, replaced string, local func() string) []byte {
	for {
		line, rest, ended := strings.Cut(insert, "\n")
		if out, insert = append(out, line...), rest; !ended {
			return out
		}
		was, others, had := strings.Cut(replaced, "\n")
		switch replaced = others; {
		case strings.HasSuffix(line, "\r"), had && !strings.HasSuffix(was, "\r"):
			out = append(out, '\n')
		case had:
			out = append(out, '\r', '\n')
		default:
			out = append(out, local()...)
		}
	}
}

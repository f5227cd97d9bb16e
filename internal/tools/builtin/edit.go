package builtin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/text/notebook"
	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

// maxEditSize limits a file's size before and after an edit, because the whole
// file is held in memory.
const maxEditSize = 64 << 20

var errPartOfSecret = errors.New("old_string matches a part of a masked secret: include all of the mask, or add nearby text so that it matches only elsewhere")

type editArgs struct {
	Path       string `json:"file_path" jsonschema:"Absolute path."`
	Old        string `json:"old_string"`
	New        string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"Replace every match. Default: false"`
}

func editFile(ctx context.Context, view *gate.View, in editArgs) ([]llm.Part, error) {
	in.Path = view.Unalias(ctx, in.Path)
	if err := refuseScratch(ctx, view, in.Path, true); err != nil {
		return nil, err
	}
	// Check the write first, so that nobody is asked to approve the read for an edit
	// that will be denied.
	if verdict, err := view.Judge(ctx, policy.Write, in.Path); err != nil {
		return nil, err
	} else if verdict.Mode == policy.Deny {
		return nil, &gate.DeniedError{Verdict: verdict}
	}
	before, err := readUpTo(ctx, view, in.Path, maxEditSize)
	if err != nil {
		return nil, err
	}
	after, matches, err := in.apply(before)
	switch masker := view.Masker(); {
	case err != nil && masker.Contains(before):
		after, matches, err = in.applyMasked(masker.Bytes(before))
	case err == nil && masker.Loses(before, after): // the damaged value would no longer be masked
		err = errPartOfSecret
	}
	if err != nil {
		return nil, fmt.Errorf("%s was not changed: %w", printable(in.Path), err)
	}
	if err := view.Write(ctx, in.Path, bytes.NewReader(after)); err != nil {
		return nil, err
	}
	return reply("Made " + count(matches, "replacement") + " in " + printable(in.Path) + ".")
}

// applyMasked edits a file as the model saw it, so that old_string may hold masks and
// an error quotes no value. The gate puts the values back.
func (e editArgs) applyMasked(masked []byte) (edited []byte, matches int, err error) {
	if edited, matches, err = e.apply(masked); err == nil && !mask.HasWhole(e.Old) {
		return nil, 0, errPartOfSecret
	}
	return edited, matches, err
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
	if edited, matches, err = e.replaceInFile(string(text)); err != nil || mark == textfile.NoBOM {
		return edited, matches, err
	}
	edited, err = mark.Encode(edited)
	return edited, matches, err
}

func (e editArgs) replaceInFile(raw string) ([]byte, int, error) {
	if notebook.HasName(e.Path) {
		if book, ok := notebook.Parse(raw); ok {
			return e.replaceInNotebook(book, raw)
		}
	}
	return e.replace(raw)
}

// replace finds old_string in the text as read_file shows it, with CRLF converted
// to LF, and makes the replacement in the raw text.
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
		return nil, 0, noMatchError(text, old)
	}
	if !e.ReplaceAll && strings.Contains(text[first+1:], old) {
		return nil, 0, multipleMatchesError(text, old)
	}

	// The common prefix and suffix of the two strings are not rewritten, so they
	// keep their line endings.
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

// sharedEnds returns the lengths of the common prefix and suffix of old and
// replacement. Neither splits a CRLF in replacement, and old must have no CRLF.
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

// A cursor converts offsets in the LF form of raw into offsets in raw. The offsets
// must be given in increasing order.
type cursor struct {
	raw       string
	at, atLF  int
	endOfLine int // cached, so that a line with many matches is scanned once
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

// lineEnd returns the line ending of the cursor's line or, if that line has none,
// of the previous line.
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

// appendWithLineEnds appends insert to out. Each line of insert gets the ending of
// the corresponding line of replaced, and extra lines get the ending that local
// returns. An explicit CRLF in insert is kept.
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

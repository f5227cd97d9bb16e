package builtin

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/llm"
)

const (
	defaultLimit = 100
	sniffSize    = 8_000 // as much as git looks at to tell text from binary
	readBuffer   = 64 << 10
)

type readArgs struct {
	Path   string `json:"file_path" jsonschema:"Absolute path."`
	Offset int    `json:"offset,omitempty" jsonschema:"Lines to skip. Default: 0"`
	Limit  int    `json:"limit,omitempty" jsonschema:"Most lines to show. Default: 100"`
	Column int    `json:"column,omitempty" jsonschema:"Bytes to skip in the first line, when a note gives it."`
}

func readFile(ctx context.Context, view *gate.View, in readArgs) ([]llm.Part, error) {
	in.Path = view.Unalias(ctx, in.Path)
	file, err := view.Open(ctx, in.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := newPage(view.Masker().Reader(file))
	defer p.release()

	head, err := p.in.Peek(sniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	shown, err := renderingOf(ctx, view, in.Path, head)
	if err != nil {
		return nil, err
	}
	mark := textfile.BOMOf(head)
	if shown.text != "" {
		mark = textfile.NoBOM
		p.in.Reset(strings.NewReader(view.Masker().String(shown.text)))
	} else if !mark.Wide() && isBinary(head) {
		return readBinary(ctx, view, in.Path, http.DetectContentType(head), p.in)
	}
	_, _ = p.in.Discard(len(mark)) // it is in the buffer
	p.line, p.column, p.budget = max(in.Offset, 0), max(in.Column, 0), budget(ctx)
	if mark.Wide() {
		p.in = bufio.NewReaderSize(mark.Encoding().NewDecoder().Reader(p.in), readBuffer)
	}
	if in.Offset < 0 || in.Limit < 0 {
		p.notes = append(p.notes, "[A negative offset or limit was replaced by the default.]")
	}
	if shown.note != "" {
		p.notes, p.budget = append(p.notes, shown.note), p.budget-len(shown.note)
	}
	text, err := p.read(ctx, cmp.Or(max(in.Limit, 0), shown.limit))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", printable(in.Path), err)
	}
	if view.IsScratch(ctx, in.Path, true) {
		text += scratchNote
	}
	return reply(text)
}

// isBinary reports whether head is binary data rather than text. Text need not be UTF-8.
func isBinary(head []byte) bool {
	if bytes.IndexByte(head, 0) >= 0 {
		return true
	}
	return !utf8.Valid(head[:runeBoundary(head, min(len(head), sniffSize-utf8.UTFMax))]) &&
		!strings.HasPrefix(http.DetectContentType(head), "text/")
}

// runeBoundary returns n, moved back if necessary so that it does not split a character.
func runeBoundary(text []byte, n int) int {
	for i := n; i < len(text) && i > 0 && n-i < utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			return i
		}
	}
	return n
}

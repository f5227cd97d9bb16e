package builtin

import (
	"context"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/text/extract"
	"github.com/paddock/paddock/internal/text/notebook"
	"github.com/paddock/paddock/internal/text/textfile"
)

// pdfLimit is about ten pages.
const pdfLimit = 500

// A rendering says how read_file shows a file.
type rendering struct {
	limit int    // the default number of lines
	text  string // if not empty, it is shown in place of the file's bytes
	note  string
}

// renderingOf chooses a rendering by a file's name and its first bytes.
func renderingOf(ctx context.Context, view *gate.View, name string, head []byte) (rendering, error) {
	switch {
	case extract.IsPDF(head):
		text, err := pdfText(ctx, view, name)
		if err != nil {
			return rendering{}, fmt.Errorf("%s is a PDF whose text cannot be shown: %w", printable(name), err)
		}
		return rendering{limit: pdfLimit, text: text, note: "[This is the text of a PDF, without its pictures.]"}, nil
	case notebook.HasName(name) && len(head) > 0:
		data, err := readUpTo(ctx, view, name, maxEditSize)
		if err != nil || len(data) > maxEditSize {
			return rendering{limit: defaultLimit, note: fmt.Sprintf("[A notebook of over %d MiB is shown as JSON.]", maxEditSize>>20)}, err
		}
		text, _ := textfile.Decode(data) // what cannot be decoded is no notebook
		if book, ok := notebook.Parse(text); ok {
			return rendering{limit: math.MaxInt, text: book.Render(view.Masker().String), note: notebookNote}, nil
		}
		return rendering{limit: defaultLimit, note: "[This is not a valid notebook of format 4, so it is shown as it is.]"}, nil
	case strings.EqualFold(path.Base(name), "SKILL.md"): // models act on the part that they get
		return rendering{limit: math.MaxInt}, nil
	}
	return rendering{limit: defaultLimit}, nil
}

func pdfText(ctx context.Context, view *gate.View, name string) (string, error) {
	data, err := readUpTo(ctx, view, name, extract.MaxPDF)
	if err != nil {
		return "", err
	} else if len(data) > extract.MaxPDF {
		return "", fmt.Errorf("it is over %d MiB: split it", extract.MaxPDF>>20)
	}
	return extract.PDF(ctx, data)
}

// readUpTo returns a file's bytes, unmasked, and stops one byte past limit.
func readUpTo(ctx context.Context, view *gate.View, name string, limit int64) ([]byte, error) {
	file, err := view.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}

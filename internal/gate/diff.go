package gate

import (
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// maxDiffSize is the size of the largest file whose lines are compared.
const maxDiffSize = 2 << 20

// Diff describes a change: as a unified diff for text, and otherwise in one
// line. Diff does not check the rules, so the caller must check that the path
// may be read.
func Diff(ctx context.Context, blobs storage.Blobs, c workspace.Change) (string, error) {
	var sides [2]side
	for i, n := range []*node{c.Before, c.After} {
		var err error
		if sides[i], err = loadSide(ctx, blobs, n); err != nil {
			return "", fmt.Errorf("comparing %s: %w", c.Path, err)
		}
	}
	before, after := sides[0], sides[1]
	name := c.Path
	if quoted := fmt.Sprintf("%q", name); quoted[1:len(quoted)-1] != name {
		name = quoted // otherwise a line break in the name could forge a hunk
	}
	var mode string
	if c.Before != nil && c.After != nil && c.Before.Kind == c.After.Kind && c.Before.Mode != c.After.Mode {
		mode = fmt.Sprintf("%s: mode %04o becomes %04o\n", name, c.Before.Mode, c.After.Mode)
	}
	switch {
	case before.withheld || after.withheld:
		return fmt.Sprintf("%s%s: git's version cannot be shown, since it is too large or may not be read\n", mode, name), nil
	case sameContent(c.Before, c.After) && mode != "":
		return mode, nil
	case sameContent(c.Before, c.After):
		return name + ": unchanged\n", nil
	case before.lines && after.lines && before.text != after.text:
		return mode + udiff.Unified(before.label("a", name), after.label("b", name), before.text, after.text), nil
	case c.Before == nil:
		return fmt.Sprintf("%s: new %s\n", name, after.what), nil
	case c.After == nil:
		return fmt.Sprintf("%s: deleted %s\n", name, before.what), nil
	}
	return fmt.Sprintf("%s%s: %s becomes %s\n", mode, name, before.what, after.what), nil
}

// A side is the before or after half of a change, prepared for display.
type side struct {
	what  string // empty if absent
	text  string
	lines bool // it can be compared line by line
	// withheld marks a file in a commit or an index whose content was not stored.
	withheld bool
}

func (s side) label(prefix, name string) string {
	if s.what == "" {
		return "/dev/null"
	}
	return prefix + name
}

func loadSide(ctx context.Context, blobs storage.Blobs, n *node) (side, error) {
	switch {
	case n == nil:
		return side{lines: true}, nil
	case isDir(n):
		return side{what: "folder"}, nil
	case n.Size > maxDiffSize:
		return side{what: fmt.Sprintf("large file (%d bytes)", n.Size)}, nil
	case n.Hash == "":
		return side{withheld: true}, nil
	}
	r, err := blobs.Open(ctx, n.Hash)
	if err != nil {
		return side{}, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, maxDiffSize))
	switch text := string(data); {
	case n.Kind == symlinkKind:
		return side{what: fmt.Sprintf("link to %q", text)}, err
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return side{what: fmt.Sprintf("binary file (%d bytes)", n.Size)}, err
	default:
		return side{what: fmt.Sprintf("file (%d bytes)", n.Size), text: text, lines: true}, err
	}
}

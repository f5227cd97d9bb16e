package gate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/text/linediff"
	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/workspace"
)

const (
	// sniffSize is how much of a file decides whether it is text.
	sniffSize     = 64 << 10
	plainEncoding = "UTF-8"
)

// Diff describes a change: as a unified diff for anything that is mostly text,
// and otherwise in one line. Diff does not check the rules, so the caller must
// check that the path may be read.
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
	if isTouch(c) {
		mode += fmt.Sprintf("%s: time %s becomes %s\n", name, c.Before.ModTime, c.After.ModTime)
	} else if c.Before != nil && c.After != nil && c.Before.Owner != "" && c.After.Owner != "" && !sameAttributes(c.Before, c.After) {
		mode += name + ": its group, ACL or extended attributes change\n"
	}
	switch {
	case before.withheld || after.withheld:
		return fmt.Sprintf("%s%s: git's version cannot be shown, since it is too large or may not be read\n", mode, name), nil
	case sameContent(c.Before, c.After) && mode != "":
		return mode, nil
	case sameContent(c.Before, c.After):
		return name + ": unchanged\n", nil
	case before.text.Open != nil && after.text.Open != nil:
		hunks, err := linediff.Hunks(ctx, before.text, after.text)
		if err != nil {
			return "", fmt.Errorf("comparing %s: %w", c.Path, err)
		}
		if hunks != "" || before.what != "" && after.what != "" {
			mode += encodingNote(name, before, after)
		}
		if hunks != "" {
			return fmt.Sprintf("%s--- %s\n+++ %s\n%s", mode, before.label("a", name), after.label("b", name), hunks), nil
		}
	}
	switch {
	case c.Before == nil:
		return fmt.Sprintf("%s: new %s\n", name, after.what), nil
	case c.After == nil:
		return fmt.Sprintf("%s: deleted %s\n", name, before.what), nil
	}
	return fmt.Sprintf("%s%s: %s becomes %s\n", mode, name, before.what, after.what), nil
}

// A side is the before or after half of a change, prepared for display.
type side struct {
	what string // empty if absent
	// text can be opened only if the side can be compared line by line.
	text     linediff.Text
	encoding string
	// withheld marks a file in a commit or an index whose content was not stored.
	withheld bool
}

func (s side) label(prefix, name string) string {
	if s.what == "" {
		return "/dev/null"
	}
	return prefix + name
}

// encodingNote names the encodings of a diff whose lines are not the files' own bytes.
func encodingNote(name string, before, after side) string {
	switch either := cmp.Or(before.encoding, after.encoding); {
	case before.encoding != "" && after.encoding != "" && before.encoding != after.encoding:
		return fmt.Sprintf("%s: encoding %s becomes %s\n", name, before.encoding, after.encoding)
	case either != plainEncoding:
		return fmt.Sprintf("%s: shown as %s\n", name, either)
	}
	return ""
}

func loadSide(ctx context.Context, blobs storage.Blobs, n *node) (side, error) {
	switch {
	case n == nil:
		return side{text: linediff.Text{Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("")), nil }}}, nil
	case isDir(n):
		return side{what: "folder"}, nil
	case n.Hash == "":
		return side{withheld: true}, nil
	}
	r, err := blobs.Open(ctx, n.Hash)
	if err != nil {
		return side{}, err
	}
	defer r.Close()
	head, err := io.ReadAll(io.LimitReader(r, sniffSize))
	if n.Kind == symlinkKind {
		return side{what: fmt.Sprintf("link to %q", head)}, err
	}
	mark, isText := textfile.Sniff(head)
	if !isText {
		return side{what: fmt.Sprintf("binary file (%d bytes)", n.Size)}, err
	}
	s := side{what: fmt.Sprintf("file (%d bytes)", n.Size), encoding: encodingOf(mark, head)}
	s.text = linediff.Text{Size: n.Size, Open: func() (io.ReadCloser, error) {
		r, err := blobs.Open(ctx, n.Hash)
		if err != nil || !mark.Wide() {
			return r, err
		}
		return struct {
			io.Reader
			io.Closer
		}{transform.NewReader(r, unicode.BOMOverride(mark.Encoding().NewDecoder())), r}, nil
	}}
	if mark.Wide() {
		s.text.Size /= 2
	}
	return s, err
}

func encodingOf(mark textfile.BOM, head []byte) string {
	if len(head) == sniffSize { // it may end inside a character
		head = head[:bytes.LastIndexAny(head, "\n ")+1]
	}
	switch {
	case mark == textfile.UTF16LE:
		return "UTF-16LE"
	case mark == textfile.UTF16BE:
		return "UTF-16BE"
	case !utf8.Valid(head):
		return "Latin-1"
	}
	return plainEncoding
}

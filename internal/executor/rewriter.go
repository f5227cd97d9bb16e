package executor

import (
	"bytes"
	"io"
	"strings"
)

// A Rewriter replaces a session's folders by other names in what is written to
// it, however that is split into writes. It is not safe for concurrent use.
type Rewriter struct {
	to    io.Writer
	list  []substitution
	held  []byte // may be the start of a folder's path
	found bool
}

// Finder returns a Rewriter that only looks for the paths that mean nothing outside the session.
func (l Layout) Finder() *Rewriter { return &Rewriter{to: io.Discard, list: substitutions(l.Origins)} }

func (r *Rewriter) Write(p []byte) (int, error) {
	if len(r.list) == 0 {
		return r.to.Write(p)
	}
	return len(p), r.emit(append(r.held, p...), true)
}

// Flush writes what was held back, and reports whether anything has been replaced.
func (r *Rewriter) Flush() (found bool) {
	_ = r.emit(r.held, false) // a writer that fails has said so before, or loses only these bytes
	return r.found
}

func (r *Rewriter) emit(text []byte, more bool) error {
	var out []byte
	for {
		end := len(text)
		if more {
			end = r.unfinished(text)
		}
		at, match := end, substitution{}
		for _, s := range r.list {
			if i := bytes.Index(text[:min(len(text), at+len(s.from))], []byte(s.from)); i >= 0 && i < at {
				at, match = i, s
			}
		}
		out = append(append(out, text[:at]...), match.to...)
		if text = text[at+len(match.from):]; match.from == "" {
			break
		}
		r.found = true
	}
	r.held = append(r.held[:0], text...)
	_, err := r.to.Write(out)
	return err
}

// unfinished returns the index from which text could still become a folder's path, or its length.
func (r *Rewriter) unfinished(text []byte) int {
	start := len(text)
	for _, s := range r.list {
		for i := max(0, len(text)-len(s.from)+1); i < start; i++ {
			if text[i] == '/' && strings.HasPrefix(s.from, string(text[i:])) {
				start = i
			}
		}
	}
	return start
}

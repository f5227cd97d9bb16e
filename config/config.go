// Package config turns a paddock.yaml into a [paddock.Config]. It is the one
// library package that links every provider and database.
//
// [Load] reads the file and validates everything that needs only the file and the
// disk. [File.Build] then reads API keys and starts MCP servers. Parsing is
// strict: an unknown key or value is an [*Error] with a line and a suggestion.
// Editors can validate the file against paddock.schema.json, which is in this
// package's folder.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/config/internal/strictyaml"
	"github.com/paddock/paddock/internal/text/textfile"
)

// maxSize is large enough for ten thousand rules.
const maxSize = 1 << 20

// An Error is a mistake in the configuration, or something that the configuration
// needs and the environment lacks.
type Error struct {
	// File is empty and Line is zero if the mistake is not in a file.
	File string
	Line int
	Err  error
}

func (e *Error) Error() string {
	switch {
	case e.Line > 0:
		return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
	case e.File != "":
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// A File is a configuration that has been read and checked.
type File struct {
	name  string // as the caller gave it
	path  string // absolute
	doc   document
	lines strictyaml.Lines
}

// Load reads and validates a configuration file. The returned error wraps an
// [*Error] for each mistake.
func Load(name string) (*File, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	f := &File{name: name, path: path}
	text, err := readText(path)
	if err != nil {
		return nil, &Error{File: name, Err: err}
	}
	f.lines, err = strictyaml.Decode(text, &f.doc)
	if mistake, ok := errors.AsType[*strictyaml.Error](err); ok {
		return nil, &Error{name, mistake.Line, errors.New(mistake.Message)}
	}
	if err := cmp.Or(err, f.validate()); err != nil {
		return nil, err
	}
	return f, nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if above := findAbove(path); above != "" {
			return "", fmt.Errorf("the %w, but %s does: go to that folder, or name it with --config", fs.ErrNotExist, above)
		}
		return "", fmt.Errorf("the %w: write one with paddock init, or name another with --config", fs.ErrNotExist)
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxSize {
		return "", fmt.Errorf("the file is larger than the limit of %d MiB: move long instructions to a memory file", maxSize>>20)
	}
	return textfile.Decode(data)
}

// findAbove returns the nearest file of the same name in a parent folder. That
// file is only suggested, never loaded, because it can start programs and someone
// else may have written it.
func findAbove(path string) string {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		above := filepath.Join(filepath.Dir(dir), filepath.Base(path))
		if _, err := os.Stat(above); err == nil {
			return above
		}
	}
	return ""
}

// RuleLine returns the line of a rule in the permissions list. Rules are numbered
// from 1, as they are in verdicts.
func (f *File) RuleLine(rule int) int { return f.lines.Of(fmt.Sprintf("permissions[%d]", rule-1)) }

// errorAt reports a mistake at a place such as "permissions[2].mode".
func (f *File) errorAt(place, format string, args ...any) *Error {
	return &Error{f.name, f.lines.Of(place), fmt.Errorf("%s: %w", place, fmt.Errorf(format, args...))}
}

// hostPath makes a path from the file absolute. A relative path is resolved
// against the file's folder, and ~ is the user's home folder.
func (f *File) hostPath(typed string) string {
	if typed == "~" || strings.HasPrefix(typed, "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, typed[1:])
		}
	}
	if filepath.IsAbs(typed) {
		return filepath.Clean(typed)
	}
	return filepath.Join(filepath.Dir(f.path), typed)
}

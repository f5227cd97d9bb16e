// Package config turns a paddock.yaml into a [paddock.Config]. It is the one
// library package that links every provider and database.
//
// [Load] reads the file and validates everything that needs only the file and the
// disk. [File.Build] then reads API keys and starts MCP servers. Parsing is
// strict: an unknown key or value is an [*Error] with a line and a suggestion.
// Editors can validate the file against paddock.schema.json, which is in this
// package's folder.
//
// # Outer files
//
// Load also reads the machine's managed file, the one that PADDOCK_MANAGED_CONFIG
// names, and the user's personal file, as the paddock command does. It fails if one is
// broken or if the project exceeds a ceiling, and Build returns their rules as
// [paddock.Config.Layers]. A program that fills in a [paddock.Config] by itself is under
// no layers but those that it passes.
//
// Load starts nothing and connects to nothing. Neither it nor Build asks about trust:
// before building a file that someone else may have written, check [File.Trusted].
// The servers of mcp_files start only if that is true.
package config

import (
	"errors"
	"fmt"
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

// A source is a file that settings come from.
type source struct {
	name  string // for messages
	path  string // absolute
	lines strictyaml.Lines
}

// A File is a configuration that has been read and checked.
type File struct {
	source
	doc   document
	outer []*outerFile
	// modelFrom is the outer file that doc.Model comes from, if the project names no model.
	modelFrom *outerFile
	imports   imports
}

// Load reads and validates a configuration file, and the outer files that apply to
// this process. The returned error wraps an [*Error] for each mistake in any of them,
// and for each setting that exceeds a ceiling.
func Load(name string) (*File, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	f := &File{source: source{name: name, path: path}}
	if f.outer, err = loadOuter(); err != nil {
		return nil, err
	}
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = missingFile(path)
	}
	if err != nil {
		return nil, &Error{File: name, Err: err}
	}
	if err := f.decode(text, &f.doc); err != nil {
		return nil, err
	}
	if _, named := f.lines["model"]; !named {
		if f.modelFrom = defaultModel(f.outer); f.modelFrom != nil {
			f.doc.Model = f.modelFrom.withAbsScript(*f.modelFrom.doc.Model)
		}
	}
	if err := f.readImports(); err != nil {
		return nil, err
	}
	if err := f.validate(); err != nil {
		return nil, err
	}
	return f, nil
}

func (s *source) decode(text string, into any) (err error) {
	s.lines, err = strictyaml.Decode(text, into)
	if mistake, ok := errors.AsType[*strictyaml.Error](err); ok {
		return &Error{s.name, mistake.Line, errors.New(mistake.Message)}
	}
	return err
}

func missingFile(path string) error {
	if above := findAbove(path); above != "" {
		return fmt.Errorf("the %w, but %s does: go to that folder, or name it with --config", fs.ErrNotExist, above)
	}
	return fmt.Errorf("the %w: write one with paddock init, or name another with --config", fs.ErrNotExist)
}

func readText(path string) (string, error) {
	text, err := textfile.ReadFile(path, maxSize)
	if errors.Is(err, textfile.ErrTooLarge) {
		err = fmt.Errorf("%w: move long instructions to a memory file", err)
	}
	return text, err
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
func (f *File) RuleLine(rule int) int { return f.ruleLine(rule) }

func (s *source) ruleLine(rule int) int { return s.lines.Of(item("permissions", rule-1)) }

// errorAt reports a mistake at a place such as "permissions[2].mode".
func (f *File) errorAt(place, format string, args ...any) *Error {
	from := f.source
	if f.modelFrom != nil && strings.HasPrefix(place+".", "model.") {
		from = f.modelFrom.source
	}
	return &Error{from.name, from.lines.Of(place), fmt.Errorf("%s: %w", place, fmt.Errorf(format, args...))}
}

// hostPath makes a path from the file absolute. A relative path is resolved
// against the file's folder, and ~ is the user's home folder.
func (s *source) hostPath(typed string) string {
	if typed == "~" || strings.HasPrefix(typed, "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, typed[1:])
		}
	}
	if filepath.IsAbs(typed) {
		return filepath.Clean(typed)
	}
	return filepath.Join(filepath.Dir(s.path), typed)
}

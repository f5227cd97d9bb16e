// Package agentfiles reads the files of Claude Code, Codex and Deep Agents, and puts
// them in Paddock's terms: their settings, MCP servers and subagents. It starts nothing.
//
// Whatever has no equivalent is returned as a [Note]. Where a translation cannot be
// exact, a restriction becomes wider and a permission narrower.
package agentfiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock/paddock/internal/text/textfile"
)

const (
	maxSize = 1 << 20
	// maxTOMLBrackets limits the depth to which the TOML parser recurses.
	maxTOMLBrackets = 10_000
)

// Folders are the folders in which the agents keep their settings.
var Folders = []string{".claude", ".codex", ".deepagents"}

// A Note is about something that was not taken.
type Note struct {
	What, Why string
	// Restriction says that the agent can now do something that the file forbids or checks.
	Restriction bool
}

// ProjectOf returns the folder that a file's relative paths start from.
func ProjectOf(file string) string {
	dir := filepath.Dir(file)
	if slices.Contains(Folders, filepath.Base(dir)) {
		return filepath.Dir(dir)
	}
	return dir
}

func readText(name string) (string, error) {
	switch info, err := os.Stat(name); {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular(): // opening a pipe would block
		return "", errors.New("it is not a regular file")
	}
	text, err := textfile.ReadFile(name, maxSize)
	return strings.ReplaceAll(text, "\r", "\n"), err // only a lone CR remains
}

func isTOML(name string) bool { return strings.EqualFold(filepath.Ext(name), ".toml") }

// An object is a JSON object whose values have yet to be decoded, so that a mistake
// in one does not lose the others.
type object map[string]json.RawMessage

// readObject reads a file of JSON or TOML. An empty file is an empty object.
func readObject(name string) (top object, err error) {
	text, err := readText(name)
	if err != nil || strings.TrimSpace(text) == "" {
		return nil, err
	}
	data := []byte(text)
	if isTOML(name) {
		if data, err = tomlToJSON(data); err != nil {
			return nil, err
		}
	}
	err = json.Unmarshal(data, &top)
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d is not valid JSON: %w", 1+bytes.Count(data[:bad.Offset], []byte("\n")), err)
	} else if err != nil {
		return nil, errors.New("it must hold one JSON object")
	}
	return top, nil
}

func tomlToJSON(data []byte) ([]byte, error) {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxTOMLBrackets {
		return nil, fmt.Errorf("it has more than %d tables and lists", maxTOMLBrackets)
	}
	var top map[string]any
	if err := toml.Unmarshal(data, &top); err != nil {
		if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := bad.Position()
			return nil, fmt.Errorf("line %d is not valid TOML: %w", line, err)
		}
		return nil, err
	}
	return json.Marshal(top)
}

// decode decodes a value, if there is one. Its error names no Go type.
func decode(raw json.RawMessage, into any) error {
	if raw == nil {
		return nil
	}
	err := json.Unmarshal(raw, into)
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return errors.New(strings.TrimSpace(bad.Field + " cannot be of the type " + bad.Value))
	}
	return err
}

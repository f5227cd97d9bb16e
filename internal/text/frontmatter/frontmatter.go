// Package frontmatter reads the YAML at the top of a Markdown file, such as a skill's,
// a command's or a subagent's. The file may be untrusted.
package frontmatter

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

// MaxSize is the limit on front matter, in bytes.
const MaxSize = 64 << 10

// The parser's time and memory grow with the square of the nesting depth.
// Limiting the number of brackets and dashes limits that depth.
const maxCollections = 2_000

var (
	// ErrMissing is the error for a file that does not begin with a line of ---.
	ErrMissing = errors.New("it has no front matter")
	// ErrTooComplex is the error for front matter that would take too long to parse.
	ErrTooComplex = fmt.Errorf("its front matter has over %d lists, items and maps", maxCollections)
)

// Split splits text at the second --- line. The front matter is padded with
// empty lines, so that errors give the file's own line numbers.
func Split(text string) (front, body string, err error) {
	var out strings.Builder
	opened := false
	body = strings.ReplaceAll(text, "\r", "\n") // to YAML, a lone CR ends a line
	for line := range strings.Lines(body) {
		body = body[len(line):]
		trimmed := strings.TrimSpace(line)
		switch {
		case (opened || trimmed == "---") && out.Len()+len(line) > MaxSize:
			return "", "", fmt.Errorf("its front matter does not end within %d KiB: close it with a line of ---", MaxSize>>10)
		case opened && strings.TrimRightFunc(line, unicode.IsSpace) == "---": // an indented one is part of a value
			return out.String(), body, nil
		case opened:
			out.WriteString(line)
		case trimmed == "---" || trimmed == "":
			opened = trimmed != ""
			out.WriteByte('\n')
		default:
			return "", "", ErrMissing
		}
	}
	if !opened {
		return "", "", ErrMissing
	}
	return "", "", errors.New("its front matter does not end: close it with a line of ---")
}

// Parse returns the fields of front matter as syntax trees.
func Parse(front string) (fields []*ast.MappingValueNode, err error) {
	var file *ast.File
	err = guard(front, func() (err error) {
		file, err = parser.ParseBytes([]byte(front), 0)
		return err
	})
	if err != nil || len(file.Docs) == 0 || file.Docs[0].Body == nil {
		return nil, err
	}
	mapping, ok := file.Docs[0].Body.(*ast.MappingNode)
	if !ok {
		return nil, errors.New(`its front matter must be lines of "key: value"`)
	}
	return mapping.Values, nil
}

// Decode decodes front matter as [yaml.Unmarshal] does, which expands aliases.
func Decode(front string, into any) error {
	return guard(front, func() error { return yaml.Unmarshal([]byte(front), into) })
}

// guard calls a function that parses front, unless that would take too long.
func guard(front string, parse func() error) (err error) {
	if strings.Count(front, "[")+strings.Count(front, "{")+strings.Count(front, "- ")+strings.Count(front, "? ") > maxCollections {
		return ErrTooComplex
	}
	defer func() {
		if recover() != nil { // an untrusted file must not crash the process through a bug in the parser
			err = errors.New("its front matter is not valid YAML")
		}
	}()
	if err = parse(); err == nil {
		return nil
	}
	if bad, ok := errors.AsType[yaml.Error](err); ok && bad.GetToken() != nil {
		return fmt.Errorf("line %d is not valid YAML: %.200s", bad.GetToken().Position.Line, bad.GetMessage())
	}
	return fmt.Errorf("its front matter is not valid YAML: %.200s", err.Error())
}

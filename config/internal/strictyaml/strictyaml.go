// Package strictyaml decodes a hand-written YAML file into a struct. It rejects
// keys that the struct does not declare, and records the line of each value so
// that later validation can report lines too.
package strictyaml

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxDepth = 100
	// maxValues limits the number of decoded values. An alias counts each time it is expanded.
	maxValues = 1_000_000
)

// An Error is a mistake on a line.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// A Shorthand is a struct that may also be written as a single value.
type Shorthand interface{ SetShorthand(text string) error }

// Lines holds the line of each value by its place, such as "permissions[2].mode".
type Lines map[string]int

// Of returns the line of a place or, if the file omits the place, of its nearest parent.
func (l Lines) Of(place string) int {
	for place != "" {
		if line, ok := l[place]; ok {
			return line
		}
		place = place[:max(0, strings.LastIndexAny(place, ".["))]
	}
	return 1
}

// Decode fills the struct that into points to, whose fields have yaml tags.
// Its error is an [*Error].
func Decode(text string, into any) (Lines, error) {
	body, err := parse(text)
	if err != nil || body == nil {
		return nil, err
	}
	d := &decoder{lines: Lines{}, anchors: map[string]ast.Node{}}
	return d.lines, d.value(body, reflect.ValueOf(into).Elem(), "")
}

// parse returns the file's one document, or nil if it has none.
func parse(text string) (ast.Node, error) {
	tokens := lexer.Tokenize(text)
	depth := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		}
		if depth > maxDepth {
			return nil, &Error{t.Position.Line, fmt.Sprintf("brackets are nested more than %d deep: close them", maxDepth)}
		}
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey()) // the decoder reports duplicates, with both lines
	if err != nil {
		return nil, syntaxError(text, err)
	}
	var body ast.Node
	for _, document := range file.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return nil, &Error{lineOf(document.Body), "a second document begins here: remove the --- before it"}
		}
		body = document.Body
	}
	return body, nil
}

func syntaxError(text string, err error) error {
	line, message := 1, err.Error()
	if cause, ok := errors.AsType[yaml.Error](err); ok && cause.GetToken() != nil {
		line, message = cause.GetToken().Position.Line, cause.GetMessage()
	}
	fix := "check the indentation, and put quotes around text that contains any of : # , [ ] { }"
	if lines := strings.Split(text, "\n"); line >= 1 && line <= len(lines) {
		switch typed := strings.TrimLeft(lines[line-1], " "); {
		case strings.HasPrefix(typed, "\t"):
			fix = "indent with spaces, not tabs"
		case strings.ContainsRune(typed, '\u00a0'):
			fix = "the line has a no-break space, probably from pasted text: replace it with an ordinary space"
		}
	}
	return &Error{line, fmt.Sprintf("this is not valid YAML (%s): %s", message, fix)}
}

func lineOf(node ast.Node) int { return node.GetToken().Position.Line }

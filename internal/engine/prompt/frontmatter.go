package prompt

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

// The parser's time and memory grow with the square of the nesting depth.
// Limiting the number of brackets and dashes limits that depth.
const (
	maxFrontMatter = 64 << 10
	maxCollections = 2_000
)

// A document is a Markdown file with front matter: a skill, a command or a rule.
type document struct {
	Skill
	body         string
	argumentHint string
	paths        []string // the patterns of the files that a rule is for
	// notForModel keeps a skill out of the prompt, and notForPeople out of the commands.
	notForModel, notForPeople bool
}

// parseSkill reads a SKILL.md, which must have front matter with a description.
func parseSkill(text string) (document, error) {
	doc, err := parseDocument(text)
	if err == nil && doc.Description == "" {
		err = errNoDescription
	}
	return doc, err
}

// parseDocument works on the syntax tree, so that "1.10" and "no" stay as typed
// and aliases are never expanded. It sets the body even if it returns an error.
func parseDocument(text string) (doc document, err error) {
	front, body, err := frontMatter(text)
	if err != nil {
		return document{body: text}, err
	}
	doc.body = body
	front = quoteGlobs(front)
	fields, err := parseMapping(front)
	if err != nil {
		var retry error
		if fields, retry = parseMapping(quoteProse(front)); retry != nil {
			fields, retry = parseMapping(quoteProse(descriptionAsBlock(front)))
		}
		if retry != nil {
			return doc, err
		}
	}
	for _, field := range fields {
		key, _ := scalar(field.Key)
		value, isText := scalar(field.Value)
		switch key = strings.ToLower(key); key {
		case "name":
			doc.Name = value
		case "description":
			doc.Description = value
		case "license":
			doc.License = value
		case "compatibility":
			doc.Compatibility = value
		case "metadata":
			doc.Metadata = stringMap(field.Value)
		case "allowed-tools":
			doc.AllowedTools = list(field.Value, ", \t\n")
		case "paths":
			doc.paths = list(field.Value, ",\n")
		case "argument-hint":
			if doc.argumentHint = value; !isText { // to YAML, "[file]" is a list
				doc.argumentHint = strings.TrimSpace(field.Value.String())
			}
		case "disable-model-invocation": // a value that is not understood counts as true
			doc.notForModel = !isFalse(value) && (value != "" || !isText)
		case "user-invocable":
			doc.notForPeople = isFalse(value)
		}
		if !isText && (key == "name" || key == "description") {
			return document{body: body}, fmt.Errorf("line %d: the %s must be text: put it in quotes", field.Key.GetToken().Position.Line, key)
		}
	}
	return doc, nil
}

func isFalse(value string) bool {
	return slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(value))
}

// frontMatter splits text at the second --- line. The front matter is padded with
// empty lines, so that errors give the file's own line numbers.
func frontMatter(text string) (front, body string, err error) {
	var out strings.Builder
	opened := false
	body = strings.ReplaceAll(text, "\r", "\n") // to YAML, a lone CR ends a line
	for line := range strings.Lines(body) {
		body = body[len(line):]
		fence := strings.TrimRightFunc(line, unicode.IsSpace) == "---"
		switch {
		case (opened || fence) && out.Len()+len(line) > maxFrontMatter:
			return "", "", fmt.Errorf("its front matter does not end within %d KiB: close it with a line of ---", maxFrontMatter>>10)
		case opened && fence:
			return out.String(), body, nil
		case opened:
			out.WriteString(line)
		case fence || strings.TrimSpace(line) == "":
			opened = fence
			out.WriteByte('\n')
		default:
			return "", "", errNoFrontMatter
		}
	}
	if !opened {
		return "", "", errNoFrontMatter
	}
	return "", "", errors.New("its front matter does not end: close it with a line of ---")
}

// quoteGlobs quotes the patterns under "paths" that begin with a character that
// YAML reserves, as in "- **/*.ts".
func quoteGlobs(front string) string {
	var out strings.Builder
	inPaths := false
	for line := range strings.Lines(front) {
		key, value, _ := strings.Cut(line, ":")
		if item, ok := strings.CutPrefix(strings.TrimLeft(line, " "), "- "); ok {
			value = item
		} else if strings.TrimSpace(line) != "" && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			inPaths = strings.EqualFold(key, "paths")
		}
		if glob := strings.TrimSpace(value); inPaths && strings.IndexAny(glob, "*{!") == 0 {
			line = strings.TrimSuffix(line, value) + " " + strconv.Quote(glob) + "\n"
		}
		out.WriteString(line)
	}
	return out.String()
}

var (
	errNoFrontMatter = errors.New("it must begin with front matter: a line of ---, the name and description, and another line of ---")
	errNoDescription = errors.New(`its front matter needs a "description:" that says when to use it`)
)

func parseMapping(front string) (fields []*ast.MappingValueNode, err error) {
	defer func() {
		if recover() != nil { // an untrusted file must not crash the process through a bug in the parser
			fields, err = nil, errors.New("its front matter is not valid YAML")
		}
	}()
	if strings.Count(front, "[")+strings.Count(front, "{")+strings.Count(front, "- ")+strings.Count(front, "? ") > maxCollections {
		return nil, fmt.Errorf("its front matter has over %d lists, items and maps", maxCollections)
	}
	file, err := parser.ParseBytes([]byte(front), 0)
	if err != nil {
		if bad, ok := errors.AsType[yaml.Error](err); ok && bad.GetToken() != nil {
			return nil, fmt.Errorf("line %d is not valid YAML: %.200s", bad.GetToken().Position.Line, bad.GetMessage())
		}
		return nil, fmt.Errorf("its front matter is not valid YAML: %.200s", err.Error())
	}
	if len(file.Docs) == 0 || file.Docs[0].Body == nil {
		return nil, nil
	}
	mapping, ok := file.Docs[0].Body.(*ast.MappingNode)
	if !ok {
		return nil, errors.New(`its front matter must be lines of "key: value"`)
	}
	return mapping.Values, nil
}

// quoteProse quotes values that published skills often leave unquoted although
// YAML forbids it: a sentence that contains a colon, and a hint such as "[file]
// [format]". It also replaces the no-break spaces in text that was copied from
// a web page.
func quoteProse(front string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(front, "\u00a0", " ")) {
		key, value, _ := strings.Cut(line, ": ")
		value = strings.TrimSpace(value)
		if value != "" && !strings.ContainsAny(key, " \t#") {
			sentence := !strings.ContainsAny(value[:1], `"'[{|>#`) && (strings.Contains(value, ": ") || strings.HasSuffix(value, ":"))
			if sentence || key == "argument-hint" {
				line = key + ": " + strconv.Quote(value) + "\n"
			}
		}
		out.WriteString(line)
	}
	return out.String()
}

// descriptionAsBlock rewrites the description as a YAML block scalar. That
// fixes a description that starts with Markdown punctuation, or has a colon on
// a later line. An unclosed quote remains an error.
func descriptionAsBlock(front string) string {
	before, rest, found := strings.Cut(front, "\ndescription:")
	rest = strings.TrimLeft(rest, " \t")
	first, _, _ := strings.Cut(rest, "\n")
	if !found || strings.IndexAny(first, "|>") == 0 || strings.IndexAny(first, `"'`) == 0 && strings.Count(first, first[:1]) == 1 {
		return front
	}
	return before + "\ndescription: >\n " + rest
}

func scalar(node ast.Node) (string, bool) {
	switch node := node.(type) {
	case *ast.NullNode:
		return "", true
	case *ast.StringNode:
		return strings.TrimSpace(node.Value), true
	case *ast.LiteralNode:
		return scalar(node.Value)
	case *ast.AnchorNode:
		return scalar(node.Value)
	case *ast.TagNode:
		return scalar(node.Value)
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		return node.GetToken().Value, true
	}
	return "", false
}

// stringMap returns a mapping's values as strings. A value that is not a scalar
// is kept as YAML source.
func stringMap(node ast.Node) map[string]string {
	mapping, ok := node.(*ast.MappingNode)
	if !ok {
		return nil
	}
	values := map[string]string{}
	for _, field := range mapping.Values {
		key, _ := scalar(field.Key)
		if values[key], ok = scalar(field.Value); !ok {
			values[key] = strings.TrimSpace(field.Value.String())
		}
	}
	return values
}

// list parses a YAML list, or text in which separators stand between the items.
// A separator within brackets does not count, as in "Bash(git log:*) Read" and
// "*.{ts,tsx}, *.css".
func list(node ast.Node, separators string) (items []string) {
	add := func(item string) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	if sequence, ok := node.(*ast.SequenceNode); ok {
		for _, value := range sequence.Values {
			item, _ := scalar(value)
			add(item)
		}
		return items
	}
	text, _ := scalar(node)
	start, depth := 0, 0
	for i, r := range text {
		switch {
		case r == '(' || r == '{':
			depth++
		case r == ')' || r == '}':
			depth--
		case depth <= 0 && strings.ContainsRune(separators, r):
			add(text[start:i])
			start = i + 1
		}
	}
	add(text[start:])
	return items
}

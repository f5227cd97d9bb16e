package prompt

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/paddock/paddock/internal/text/frontmatter"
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

var (
	errNoFrontMatter = errors.New("it must begin with front matter: a line of ---, the name and description, and another line of ---")
	errNoDescription = errors.New(`its front matter needs a "description:" that says when to use it`)
)

// parseSkill reads a SKILL.md, which must have front matter with a description.
func parseSkill(text string) (document, error) {
	doc, err := parseDocument(text)
	if errors.Is(err, frontmatter.ErrMissing) {
		err = errNoFrontMatter
	} else if err == nil && doc.Description == "" {
		err = errNoDescription
	}
	return doc, err
}

// parseDocument works on the syntax tree, so that "1.10" and "no" stay as typed
// and aliases are never expanded. It sets the body even if it returns an error.
func parseDocument(text string) (doc document, err error) {
	front, body, err := frontmatter.Split(text)
	if err != nil {
		return document{body: text}, err
	}
	doc.body = body
	fields, err := parseLeniently(front)
	if err != nil {
		return doc, err
	}
	for _, field := range fields {
		key, _ := scalar(field.Key)
		value, isText := scalar(field.Value)
		switch key = strings.ReplaceAll(strings.ToLower(key), "_", "-"); key {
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

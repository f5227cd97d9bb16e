package prompt

import (
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/paddock/paddock/internal/text/frontmatter"
)

// parseLeniently parses front matter, after repairing the mistakes that published
// skills and rules often have. Its error is about the text as it was written.
func parseLeniently(front string) ([]*ast.MappingValueNode, error) {
	front = quoteGlobs(front)
	fields, err := frontmatter.Parse(front)
	if err == nil {
		return fields, nil
	}
	for _, repaired := range []string{quoteProse(front), quoteProse(descriptionAsBlock(front))} {
		if fields, err := frontmatter.Parse(repaired); err == nil {
			return fields, nil
		}
	}
	return nil, err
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

package prompt

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/text/frontmatter"
)

// A ruleFile is an instruction that loads when the agent uses a file that matches
// the "paths" in its front matter.
type ruleFile struct {
	instruction
	project           string // the folder where its patterns start, with a slash at the end
	included, omitted func(cleanPath string) bool
}

func (r ruleFile) matches(name string) bool {
	relative, inside := strings.CutPrefix(name, r.project)
	return inside && r.included("/"+relative) && !r.omitted("/"+relative)
}

// addRules adds the Markdown files below dir that always apply, under heading, and
// returns those that have paths. A file whose paths cannot be read always applies.
func (l *loader) addRules(ctx context.Context, dir, heading string) (scoped []ruleFile) {
	files := findMarkdown(ctx, l.view, dir, func(dir string, why error) { l.warn("the rules in %s were skipped: %v", dir, why) })
	if len(files) > maxInstructions {
		files = files[:maxInstructions]
		l.warn("only the first %d rules in %s were loaded", maxInstructions, dir)
	}
	for _, name := range files {
		text, readErr := l.view.readText(ctx, name)
		doc, err := parseDocument(text)
		rule := ruleFile{instruction: instruction{path: name, text: doc.body, err: readErr, heading: heading}}
		if err == nil && len(doc.paths) > 0 {
			if rule.included, rule.omitted, err = compileGlobs(doc.paths); err == nil {
				rule.project = withSlash(projectOf(dir))
				rule.heading = "These instructions apply to the files in " + inline(rule.project+" that match "+strings.Join(doc.paths, ", ")) + "."
				scoped = append(scoped, rule)
				continue
			}
		}
		if err != nil && !errors.Is(err, frontmatter.ErrMissing) {
			l.warn("the rule %s is loaded for every file, because %v", name, err)
		}
		l.add(ctx, rule.instruction, 0)
	}
	return scoped
}

// compileGlobs reads patterns as a .gitignore does, and with braces: a bare name
// matches at any depth, a folder matches all that is in it, and ! makes an exception.
func compileGlobs(globs []string) (included, omitted func(string) bool, err error) {
	patterns := map[bool][]string{}
	for _, glob := range globs {
		glob, negated := strings.CutPrefix(glob, "!")
		if glob = strings.TrimSuffix(glob, "/"); !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		glob = "/" + strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
		patterns[negated] = append(patterns[negated], glob, strings.TrimSuffix(glob, "/**")+"/**")
	}
	included, err = rules.Match(patterns[false])
	omitted, omittedErr := rules.Match(patterns[true])
	return included, omitted, cmp.Or(err, omittedErr)
}

func withSlash(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }

package prompt

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxScriptBytes keeps the shell parser, which recurses, from a very deep input.
const maxScriptBytes = 16 << 10

// A site is a place in a script where an argument can be put as quoted text.
type site struct {
	start, end int
	quote      string // that encloses the site, if any
	reparsed   bool   // the word goes to another shell, which would read it as syntax
}

// bind replaces the placeholders in a shell script with quoted text. It refuses a
// placeholder that stands where quotes would not keep an argument from being syntax.
func (a *arguments) bind(source string) (string, error) {
	found := placeholder.FindAllStringIndex(source, -1)
	switch {
	case len(source) > maxScriptBytes:
		return "", fmt.Errorf("there are over %d KiB: move them to a script", maxScriptBytes>>10)
	case found == nil:
		return source, nil
	case strings.ContainsRune(a.typed, 0):
		return "", errors.New("an argument cannot have a NUL byte")
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		return "", fmt.Errorf("the syntax is not valid: %w", err)
	}
	sites := sitesOf(file)
	var out strings.Builder
	done := 0
	for _, at := range found {
		name := source[at[0]:at[1]]
		i := slices.IndexFunc(sites, func(s site) bool { return s.start <= at[0] && at[0] < s.end })
		switch {
		case name[0] == '\\':
			continue
		case i >= 0 && sites[i].quote == "'" && name[1] <= '9' && sites[i].end-sites[i].start > len(name):
			continue // it belongs to another language, as in awk '{print $1}'
		case i < 0 || sites[i].reparsed:
			return "", fmt.Errorf("%s stands where an argument could become shell syntax: make it a word of a command, or a variable's value", name)
		}
		value, given := a.value(name)
		text := sites[i].quote + quoteWord(value) + sites[i].quote
		if sites[i].quote == "" && (name == "$ARGUMENTS" || name == "${ARGUMENTS}") && isWholeWord(source, at) {
			words := slices.Clone(a.words)
			for i, word := range words {
				words[i] = quoteWord(word)
			}
			text = strings.Join(words, " ")
		} else if sites[i].quote == "" && !given && isWholeWord(source, at) {
			text = ""
		}
		out.WriteString(source[done:at[0]] + text)
		done = at[1]
	}
	return out.String() + source[done:], nil
}

func isWholeWord(source string, at []int) bool {
	return at[0] > 0 && source[at[0]-1] == ' ' && (at[1] == len(source) || strings.IndexByte(" \n;|&)", source[at[1]]) >= 0)
}

func quoteWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// sitesOf returns the sites in the words of simple commands, assignments and
// redirections. Here-documents, arithmetic and backquotes have none.
func sitesOf(file *syntax.File) (sites []site) {
	var add func(parts []syntax.WordPart, quote string, reparsed bool)
	add = func(parts []syntax.WordPart, quote string, reparsed bool) {
		for _, part := range parts {
			start, end := int(part.Pos().Offset()), int(part.End().Offset()) //nolint:gosec // the script is small
			switch part := part.(type) {
			case *syntax.ParamExp: // only its start, since ${x:-$1} has quoting rules of its own
				sites = append(sites, site{start, start + 1, quote, reparsed})
			case *syntax.SglQuoted:
				if !part.Dollar {
					sites = append(sites, site{start + 1, end - 1, "'", reparsed})
				}
			case *syntax.DblQuoted:
				add(part.Parts, `"`, reparsed)
			}
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			for i, word := range node.Args {
				add(word.Parts, "", takesScript(node.Args[:i]))
			}
			return !takesScript(node.Args)
		case *syntax.Assign:
			if node.Value != nil {
				add(node.Value.Parts, "", false)
			}
		case *syntax.Redirect:
			if node.Hdoc != nil || node.Op == syntax.WordHdoc {
				return false
			}
			add(node.Word.Parts, "", false)
		case *syntax.CmdSubst:
			return !node.Backquotes
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause:
			return false
		}
		return true
	})
	return sites
}

// takesScript reports whether the word after these is run as a script, as after "sh -c".
func takesScript(words []*syntax.Word) bool {
	shell := false
	for _, word := range words {
		switch text := word.Lit(); {
		case text == "eval", shell && strings.HasPrefix(text, "-") && strings.HasSuffix(text, "c"):
			return true
		case slices.Contains([]string{"sh", "bash", "dash", "zsh"}, path.Base(text)):
			shell = true
		}
	}
	return false
}

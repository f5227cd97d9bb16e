package prompt

import (
	"iter"
	"regexp"
	"strings"
)

// maxReferences limits how many different @paths of one text are looked up.
const maxReferences = 500

var (
	// An @ begins a path only at the start of a word, so an email address has none.
	reference = regexp.MustCompile(`(?:^|[\s\pZ(*])@(?:"([^"\n]+)"|((?:\\ |[^\s\pZ"` + "`" + `])+))`)
	// notProse matches a code span or an HTML comment.
	notProse = regexp.MustCompile("``(?:[^`\n]|`[^`\n])+``|`[^`\n]+`|(?s:<!--.*?-->)")
	listItem = regexp.MustCompile(`^\s*(?:[-*+]|\d+[.)])\s`)
)

// References returns the paths that Markdown text names as @path or @"a path"
// outside code, each once. Whether one is a file, and not a package such as
// @acme/ui, is for the caller to find out.
func References(text string) (paths []string) {
	if !strings.Contains(text, "@") {
		return nil
	}
	var prose strings.Builder
	for line, isCode := range markdownLines(text) {
		if !isCode {
			prose.WriteString(line)
		}
	}
	seen := map[string]bool{"": true}
	for _, match := range reference.FindAllStringSubmatch(notProse.ReplaceAllString(prose.String(), "`"), -1) {
		name := match[1]
		if name == "" {
			name, _, _ = strings.Cut(strings.ReplaceAll(match[2], `\ `, " "), "#")
			name = strings.TrimRight(strings.TrimSuffix(name, "'s"), ".,;:!?)*'。，")
		}
		if !seen[name] && len(paths) < maxReferences {
			seen[name], paths = true, append(paths, name)
		}
	}
	return paths
}

// NamesFile reports whether a reference is written as only a path would be. The rules
// deny a path whether or not it exists, so under a catch-all they also deny @sam and @acme/ui.
func NamesFile(reference string) bool {
	return strings.Contains(reference, ".") || strings.HasPrefix(reference, "/") || strings.HasSuffix(reference, "/")
}

// markdownLines yields each line, and whether it is in a fenced or indented code block.
func markdownLines(text string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		fence, inList, inParagraph := "", false, false
		for line := range strings.Lines(text) {
			trimmed, isCode := strings.TrimLeft(strings.TrimSpace(line), "> "), true
			switch opening := fenceOf(trimmed); {
			case fence != "":
				if strings.HasPrefix(opening, fence) && opening == trimmed {
					fence = ""
				}
			case opening != "":
				fence = opening
			case trimmed == "":
				isCode = false
			case strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t"):
				isCode = !inList && !inParagraph
			default:
				isCode, inList = false, listItem.MatchString(line) || inList && (inParagraph || line[0] == ' ')
			}
			if inParagraph = !isCode && trimmed != ""; !yield(line, isCode) {
				return
			}
		}
	}
}

// fenceOf returns the backticks or tildes with which a line opens or closes a code block.
func fenceOf(line string) string {
	for _, mark := range []string{"`", "~"} {
		if rest := strings.TrimLeft(line, mark); len(line)-len(rest) >= 3 && !strings.Contains(rest, "`") {
			return line[:len(line)-len(rest)]
		}
	}
	return ""
}

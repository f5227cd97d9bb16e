package markdown

import "strings"

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

// indentOf returns the width of a line's indentation, in which a tab counts as four.
func indentOf(line string) int {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	return len(indent) + 3*strings.Count(indent, "\t")
}

// unindent removes up to width columns of a line's indentation.
func unindent(line string, width int) string {
	for width > 0 && indentOf(line[:min(len(line), 1)]) > 0 {
		width, line = width-indentOf(line[:1]), line[1:]
	}
	return line
}

func cutQuote(line string) (content string, ok bool) {
	content, ok = strings.CutPrefix(unindent(line, 3), ">")
	return strings.TrimPrefix(content, " "), ok
}

// cutItem splits a list item's first line into its marker, such as "-" or "12.", and its content.
func cutItem(line string) (marker, content string, ok bool) {
	const maxDigits = 9
	marker, content, ok = strings.Cut(strings.TrimLeft(line, " \t"), " ")
	if sign := strings.TrimLeft(marker, "0123456789"); sign == marker {
		ok = ok && (sign == "-" || sign == "*" || sign == "+")
	} else {
		ok = ok && (sign == "." || sign == ")") && len(marker) <= maxDigits+1
	}
	return marker, strings.TrimLeft(content, " "), ok
}

// cutHeading returns the level and title of a heading such as "## Title", or zero.
func cutHeading(text string) (level int, title string) {
	marks, title, _ := strings.Cut(text, " ")
	if len(marks) > 6 || title == "" || strings.Trim(marks, "#") != "" {
		return 0, ""
	}
	if bare := strings.TrimRight(title, "#"); strings.HasSuffix(bare, " ") {
		title = bare
	}
	return len(marks), strings.TrimSpace(title)
}

func isRule(line string) bool {
	text := strings.TrimSpace(line)
	return text != "" && strings.Contains("-*_", text[:1]) && strings.Trim(text, text[:1]+" ") == "" && strings.Count(text, text[:1]) >= 3
}

// A fence is the line that opens a code block.
type fence struct {
	marks  string
	indent int
	diff   bool // the block is a diff
}

// openFence returns the fence that a line is, or nil.
func openFence(line string) *fence {
	text := strings.TrimSpace(line)
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return nil
	}
	info := strings.TrimLeft(text, text[:1])
	if text[0] == '`' && strings.Contains(info, "`") {
		return nil // a code span
	}
	language := strings.ToLower(strings.TrimSpace(info))
	return &fence{marks: text[:len(text)-len(info)], indent: indentOf(line), diff: language == "diff" || language == "patch"}
}

func (f *fence) closedBy(line string) bool {
	text := strings.TrimSpace(line)
	return indentOf(line) < f.indent+4 && strings.HasPrefix(text, f.marks) && strings.Trim(text, f.marks[:1]) == ""
}

package builtin

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/tools/call"
)

// checkCharset returns an error if insert would add non-ASCII text to a file that is not UTF-8.
func checkCharset(file, insert string) error {
	if strings.ContainsFunc(insert, func(r rune) bool { return r > unicode.MaxASCII }) && !utf8.ValidString(file) {
		return errors.New("it is not UTF-8, so only ASCII can be added without mixing encodings. Use an escape, or delete the file and write it anew")
	}
	return nil
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// multipleMatchesError lists the lines on which old matches, including overlapping matches.
func multipleMatchesError(text, old string) error {
	const shown = 10
	var lines []string
	for from := 0; len(lines) <= shown; from++ {
		i := strings.Index(text[from:], old)
		if i < 0 {
			break
		}
		from += i
		lines = append(lines, strconv.Itoa(lineAt(text, from)))
	}
	matches := max(len(lines), strings.Count(text, old))
	if len(lines) > shown {
		lines[shown] = "..."
	}
	return fmt.Errorf("old_string matches %d times, at lines %s. Add text around it so that it matches once, or set replace_all",
		matches, strings.Join(lines, ", "))
}

// noMatchError describes the closest thing to old that text contains.
func noMatchError(text, old string) error {
	const miss = "old_string is not in the file"
	if strings.ContainsRune(old, utf8.RuneError) && !utf8.ValidString(text) {
		return errors.New(miss + ": \uFFFD stands for bytes that are not UTF-8, so name only the text beside them")
	}
	if start, end, ok := findIgnoringSpace(text, old); ok {
		return &call.QuotingError{
			Reason: fmt.Sprintf("%s, but at line %d it differs only in white space. The file has: ", miss, lineAt(text, start)),
			Quote:  fmt.Sprintf("%.600q", text[strings.LastIndexByte(text[:start], '\n')+1:end]),
		}
	}
	if _, _, ok := findIgnoringSpace(text, withoutLineNumbers(old)); ok {
		return errors.New(miss + ": leave out the line numbers, which read_file adds")
	}
	if first, _, several := strings.Cut(old, "\n"); several && strings.TrimSpace(first) != "" {
		if start := strings.Index(text, first+"\n"); start >= 0 {
			same, _ := sharedEnds(old, text[start:])
			line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:start+same], '\n')+1:], "\n")
			return &call.QuotingError{
				Reason: fmt.Sprintf("%s. Its beginning is at line %d, but line %d is: ", miss, lineAt(text, start), lineAt(text, start+same)),
				Quote:  fmt.Sprintf("%.300q", line),
			}
		}
	}
	return errors.New(miss + ". Read the file again and copy the text exactly")
}

func findIgnoringSpace(text, old string) (start, end int, ok bool) {
	squeeze := func(s string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) {
				return -1
			}
			return r
		}, s)
	}
	old = squeeze(old)
	at := strings.Index(squeeze(text), old)
	if at < 0 || old == "" {
		return 0, 0, false
	}
	squeezed := 0
	for i, r := range text {
		if squeezed == at+len(old) {
			return start, i, true
		}
		if squeezed == at {
			start = i
		}
		if !unicode.IsSpace(r) {
			squeezed += utf8.RuneLen(r)
		}
	}
	return start, len(text), true
}

func withoutLineNumbers(old string) string {
	var out strings.Builder
	for line := range strings.Lines(old) {
		label, rest, _ := strings.Cut(strings.TrimLeft(line, " "), "  ")
		if strings.Trim(label, "0123456789.\n") != "" {
			return ""
		}
		out.WriteString(rest)
	}
	return out.String()
}

package prompt

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Limits on what one command expands to.
const (
	maxScripts   = 32
	maxExpansion = 32 << 20
)

var (
	// script matches !`command`, and a code block that opens with ```!.
	script = regexp.MustCompile("(?m)^[ \t]*```![ \t]*\n((?s:.*?))\n[ \t]*```[ \t]*$|(?:^|[\\s\\pZ(\"'*=])(!`[^`\n]+`)")
	// placeholder matches $ARGUMENTS, $ARGUMENTS[N], $N and a skill's folder, each with any backslash before it.
	placeholder = regexp.MustCompile(`\\?\$(?:ARGUMENTS\[(\d+)\]|ARGUMENTS\b|(\d+)\b|\{ARGUMENTS\}|\{CLAUDE_SKILL_DIR\})`)
)

// A Piece is a part of an expanded command. It has text, or else a shell script
// whose output takes its place.
type Piece struct{ Text, Script string }

// arguments are what a person typed after a command's name.
type arguments struct {
	typed string
	words []string
	dir   string // of the command's file
	used  bool
}

// Expand fills in the command's placeholders. It finds the scripts first, so that
// no argument can add one.
func (c Command) Expand(typed string) (pieces []Piece, err error) {
	if c.Err != nil {
		return nil, c.Err
	}
	args := &arguments{typed: typed, words: splitWords(typed), dir: path.Dir(c.Path)}
	body, done := strings.TrimSpace(c.body), 0
	if strings.Count(body, "$")*max(len(typed), len(args.dir)) > maxExpansion {
		return nil, fmt.Errorf("with these arguments it could be over %d MiB: put them in a file, and name that", maxExpansion>>20)
	}
	if c.Skill {
		pieces = append(pieces, Piece{Text: fmt.Sprintf("Follow the skill %s, whose file %s is given here. Its relative paths start at its folder.\n\n", c.Name, inline(c.Path))})
	}
	matches := script.FindAllStringSubmatchIndex(body, maxScripts+1)
	if len(matches) > maxScripts {
		return nil, fmt.Errorf("it has over %d shell commands: join some of them", maxScripts)
	}
	for _, at := range matches {
		start, source := at[0], ""
		if at[2] >= 0 {
			source = body[at[2]:at[3]]
		} else {
			start, source = at[4], body[at[4]+len("!`"):at[5]-len("`")]
		}
		bound, err := args.bind(source)
		if err != nil {
			return nil, fmt.Errorf("in its shell command %.80q, %w", source, err)
		}
		pieces, done = append(pieces, Piece{Text: args.fill(body[done:start])}, Piece{Script: bound}), at[1]
	}
	rest := args.fill(body[done:])
	if !args.used && typed != "" {
		rest += "\n\nARGUMENTS: " + typed
	}
	return append(pieces, Piece{Text: rest}), nil
}

// fill replaces the placeholders in prose. One that has no argument stays, since it
// may be a price.
func (a *arguments) fill(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		if escaped, ok := strings.CutPrefix(found, `\`); ok {
			return escaped
		}
		if value, ok := a.value(found); ok {
			return value
		}
		return found
	})
}

// value returns what a placeholder stands for, and false if it has no argument.
func (a *arguments) value(found string) (string, bool) {
	if strings.Contains(found, "SKILL_DIR") {
		return a.dir, true
	}
	match := placeholder.FindStringSubmatch(found)
	if match[1]+match[2] == "" {
		a.used = true
		return a.typed, true
	}
	n, err := strconv.Atoi(match[1] + match[2])
	if err != nil || n >= len(a.words) {
		return "", false
	}
	a.used = true
	return a.words[n], true
}

// splitWords splits text at spaces, except within quotes that enclose a whole word.
// Unlike a shell it expands nothing, and accepts an apostrophe.
func splitWords(text string) (words []string) {
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimLeftFunc(text, unicode.IsSpace) {
		if quote := text[:1]; quote == `"` || quote == "'" {
			if word, rest, closed := strings.Cut(text[1:], quote); closed && (rest == "" || unicode.IsSpace(rune(rest[0]))) {
				words, text = append(words, word), rest
				continue
			}
		}
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 {
			end = len(text)
		}
		words, text = append(words, text[:end]), text[end:]
	}
	return words
}

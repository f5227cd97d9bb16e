package rules

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxExpansion limits the number of patterns that one pattern's braces expand
// to.
const maxExpansion = 1024

var errExpansion = fmt.Errorf("its braces stand for more than %d patterns; use a wildcard", maxExpansion)

// expand expands the braces in a pattern.
func expand(text string) ([]string, error) {
	done, todo := []string(nil), []string{text}
	for len(todo) > 0 {
		text, todo = todo[len(todo)-1], todo[:len(todo)-1]
		before, choices, after, err := cutBraces(text)
		if err != nil {
			return nil, err
		}
		if choices == nil {
			done = append(done, text)
		}
		if len(done)+len(todo)+len(choices) > maxExpansion {
			return nil, errExpansion
		}
		for i := len(choices) - 1; i >= 0; i-- {
			todo = append(todo, before+choices[i]+after)
		}
	}
	return done, nil
}

// cutBraces splits text around its first pair of braces. If there is none,
// choices is nil.
func cutBraces(text string) (before string, choices []string, after string, err error) {
	depth, start := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '[':
			if _, size, err := parseClass(text[i:]); err == nil {
				i += size - 1
			}
		case '{':
			if depth++; depth == 1 {
				before, start = text[:i], i+1
			}
		case ',':
			if depth == 1 {
				choices, start = append(choices, text[start:i]), i+1
			}
		case '}':
			if depth--; depth < 0 {
				return "", nil, "", errors.New(`a "}" has no "{"; write \} for the character itself`)
			} else if depth > 0 {
				continue
			}
			if choices == nil {
				choices, err = sequence(text[start:i])
				return before, choices, text[i+1:], err
			}
			choices = append(choices, text[start:i])
			for _, choice := range choices {
				if choice != strings.TrimSpace(choice) {
					return "", nil, "", errors.New(`a choice in braces starts or ends with a space; remove it, or write [ ] for a real one`)
				}
			}
			return before, choices, text[i+1:], nil
		}
	}
	if depth > 0 {
		return "", nil, "", errors.New(`a "{" is not closed; add "}", or write \{ for the character itself (in YAML, put the pattern in quotes)`)
	}
	return "", nil, "", nil
}

// sequence expands "1..3", "08..10" or "a..c".
func sequence(body string) (choices []string, err error) {
	from, to, _ := strings.Cut(body, "..")
	low, lowErr := strconv.ParseUint(from, 10, 31)
	high, highErr := strconv.ParseUint(to, 10, 31)
	format := "%d"
	switch {
	case lowErr == nil && highErr == nil:
		if len(from) > 1 && from[0] == '0' || len(to) > 1 && to[0] == '0' {
			format = "%0" + strconv.Itoa(max(len(from), len(to))) + "d"
		}
	case len(from) == 1 && len(to) == 1 && (within(from+to, 'a', 'z') || within(from+to, 'A', 'Z')):
		low, high, format = uint64(from[0]), uint64(to[0]), "%c"
	default:
		// Shells keep such braces and glob libraries drop them, so neither
		// interpretation is safe.
		return nil, fmt.Errorf(`{%s} is neither a list like {a,b} nor a range like {1..3}; remove the braces, or write \{ and \} for the characters themselves`, body)
	}
	low, high = min(low, high), max(low, high)
	if high-low >= maxExpansion {
		return nil, errExpansion
	}
	for n := low; n <= high; n++ {
		choices = append(choices, fmt.Sprintf(format, n))
	}
	return choices, nil
}

func within(text string, low, high rune) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < low || r > high })
}

package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxPattern limits a pattern's length, in bytes.
const maxPattern = 1024

// A pattern is a glob without braces, split at its slashes.
type pattern struct {
	segments        []segment
	subtree         bool // it also matches everything below a match
	strayDoubleStar bool // it was written with ** inside a name
}

// A segment matches one name, or if it is deep ("**"), any number of names.
type segment struct {
	deep   bool
	tokens []token
}

// A token matches one character: a member of class, or char if class is nil. A
// star token matches any number of characters.
type token struct {
	char  rune
	class *class
	star  bool
}

// A class is a set of characters. "?" is the negation of the empty one.
type class struct {
	negated bool
	ranges  [][2]rune
}

func (t token) plain() bool { return !t.star && t.class == nil }

// parse parses a glob into one pattern for each expansion of its braces.
func parse(glob string) ([]pattern, error) {
	if len(glob) > maxPattern {
		return nil, fmt.Errorf("pattern %.40q… is longer than %d bytes; split it into several", glob, maxPattern)
	}
	patterns, err := parseAlternatives(glob)
	if err != nil {
		return nil, fmt.Errorf("pattern %q: %w", glob, err)
	}
	return patterns, nil
}

func parseAlternatives(glob string) ([]pattern, error) {
	switch {
	case glob == "":
		return nil, errors.New(`it is empty; write "/**" for every path`)
	case !utf8.ValidString(glob) || strings.ContainsFunc(glob, unicode.IsControl):
		return nil, errors.New(`it contains a control character or bytes that are not UTF-8; remove them, or match them with "?"`)
	case glob != strings.TrimSpace(glob):
		return nil, errors.New("it starts or ends with a space; remove it, or write [ ] for a real one")
	case glob[0] == '!':
		return nil, errors.New(`patterns cannot be negated; put the exception in a rule of its own, above this one`)
	}
	texts, err := expand(glob)
	if err != nil {
		return nil, err
	}
	patterns := make([]pattern, len(texts))
	for i, text := range texts {
		if patterns[i], err = parsePattern(text); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

func parsePattern(text string) (pattern, error) {
	if !strings.HasPrefix(text, "/") {
		rest := strings.TrimPrefix(strings.TrimPrefix(text, "./"), "**/")
		return pattern{}, fmt.Errorf("it must start with /; write %q to match in any folder, or the whole path from the workspace's root", "/**/"+rest)
	}
	p := pattern{subtree: text != "/" && strings.HasSuffix(text, "/")}
	for name := range strings.SplitSeq(text, "/") {
		switch name {
		case "", ".":
		case "**":
			if !p.endsDeep() {
				p.segments = append(p.segments, segment{deep: true})
			}
		case "~":
			return pattern{}, errors.New(`there is no home folder in the workspace; write the path from its root, or \~ for a folder of that name`)
		default:
			s, err := parseSegment(name)
			if err != nil {
				return pattern{}, err
			}
			if literal, _ := s.literal(); literal == ".." || literal == "." {
				return pattern{}, fmt.Errorf("paths are judged without %q in them; write the path that it leads to", literal)
			}
			p.segments = append(p.segments, s)
			p.strayDoubleStar = p.strayDoubleStar || strings.Contains(name, "**")
		}
	}
	if p.endsDeep() {
		p.segments, p.subtree = p.segments[:len(p.segments)-1], true
	}
	return p, nil
}

func (p pattern) endsDeep() bool { return len(p.segments) > 0 && p.segments[len(p.segments)-1].deep }

func parseSegment(text string) (segment, error) {
	var s segment
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		t := token{char: r}
		switch {
		case r == '*':
			t, size = token{star: true}, len(text[i:])-len(strings.TrimLeft(text[i:], "*"))
		case r == '?':
			t = token{class: &class{negated: true}}
		case r == '[':
			var err error
			if t.class, size, err = parseClass(text[i:]); err != nil {
				return s, err
			}
		case r == '\\':
			if i+1 == len(text) || !strings.Contains(`\*?[]{}(),!^-~@+ `, text[i+1:i+2]) {
				return s, errors.New(`a backslash only escapes a special character; separate folders with /, or write \\ for the character itself`)
			}
			t, size = token{char: rune(text[i+1])}, 2
		case r == '(' && i > 0 && strings.IndexByte("@!+*?", text[i-1]) >= 0 && (text[i-1] == '@' || text[i-1] == '!' || strings.Contains(text[i:], "|")):
			return s, errors.New(`groups like @(a|b) are not supported; write {a,b}, or \( for the character itself`)
		}
		s.tokens = append(s.tokens, t)
		i += size
	}
	return s, nil
}

// parseClass parses the class at the start of text, and returns its length in
// bytes.
func parseClass(text string) (*class, int, error) {
	c, i := new(class), 1
	if c.negated = strings.HasPrefix(text, "[!") || strings.HasPrefix(text, "[^"); c.negated {
		i++
	}
	next := func() rune {
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		i += size
		return r
	}
	for i < len(text) && text[i] != ']' {
		if strings.HasPrefix(text[i:], "[:") {
			return nil, 0, errors.New("named classes like [:digit:] are not supported; write a range like [0-9]")
		}
		low := next()
		high := low
		if i+1 < len(text) && text[i] == '-' && text[i+1] != ']' {
			i++
			high = next()
		}
		if high < low {
			return nil, 0, fmt.Errorf("the range %c-%c runs backwards; write %c-%c", low, high, high, low)
		}
		c.ranges = append(c.ranges, [2]rune{low, high})
	}
	if i == len(text) || len(c.ranges) == 0 {
		return nil, 0, errors.New(`a "[" is empty or not closed; write a class like [a-z], or \[ for the character itself`)
	}
	return c, i + 1, nil
}

// literalPattern returns a pattern that matches a clean path literally, and
// everything below it.
func literalPattern(cleanPath string) pattern {
	p := pattern{subtree: true}
	for name := range strings.FieldsFuncSeq(cleanPath, isSlash) {
		p.segments = append(p.segments, segment{tokens: plainTokens(name)})
	}
	return p
}

func isSlash(r rune) bool { return r == '/' }

func plainTokens(text string) (tokens []token) {
	for _, r := range text {
		tokens = append(tokens, token{char: r})
	}
	return tokens
}

// anchor returns the folders before the first wildcard, and whether they are the whole pattern.
func (p pattern) anchor() (cleanPath string, whole bool) {
	var names []string
	for _, s := range p.segments {
		name, ok := s.literal()
		if !ok {
			break
		}
		names = append(names, name)
	}
	return "/" + strings.Join(names, "/"), len(names) == len(p.segments)
}

// matchesEverything reports whether p matches every path below the root.
func (p pattern) matchesEverything() bool {
	switch s := p.segments; len(s) {
	case 0:
		return p.subtree
	case 1:
		return p.subtree && s[0].anyName()
	default:
		return len(s) == 2 && s[0].deep && s[1].anyName()
	}
}

func (s segment) anyName() bool { return len(s.tokens) == 1 && s.tokens[0].star }

// literal returns the one name that a segment without wildcards matches.
func (s segment) literal() (name string, ok bool) {
	if s.deep || slices.ContainsFunc(s.tokens, func(t token) bool { return !t.plain() }) {
		return "", false
	}
	return s.longestRun(), true
}

// longestRun returns the longest literal text in the segment. Every matching
// name contains it.
func (s segment) longestRun() string {
	var longest, run []rune
	for _, t := range s.tokens {
		if !t.plain() {
			run = nil
		} else if run = append(run, t.char); len(run) > len(longest) {
			longest = run
		}
	}
	return string(longest)
}

// glob writes the segment in doublestar's syntax.
func (s segment) glob() string {
	var b strings.Builder
	write := func(r rune) {
		if strings.ContainsRune(`\*?[]{}!^-`, r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	for _, t := range s.tokens {
		switch {
		case t.star:
			b.WriteByte('*')
		case t.plain():
			write(t.char)
		case len(t.class.ranges) == 0:
			b.WriteByte('?')
		default:
			b.WriteByte('[')
			if t.class.negated {
				b.WriteByte('!')
			}
			for _, r := range t.class.ranges {
				write(r[0])
				b.WriteByte('-')
				write(r[1])
			}
			b.WriteByte(']')
		}
	}
	return b.String()
}

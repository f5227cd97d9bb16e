package prompt

import (
	"strings"
	"unicode"
)

// These tags separate text that comes from files from the rest of the prompt.
const (
	memoryTag = "agent_memory"
	skillsTag = "agent_skills"
)

// escapeTags keeps text from opening or closing one of the prompt's tags. It
// leaves all other markup unchanged.
func escapeTags(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "<")
		if out.WriteString(before); !found {
			return out.String()
		}
		if text = after; startsTag(text, memoryTag) || startsTag(text, skillsTag) {
			out.WriteString("&lt;")
		} else {
			out.WriteByte('<')
		}
	}
}

// startsTag reports whether text starts with tag. It matches as loosely as a
// model might, ignoring slashes, spaces, invisible characters and letter case.
func startsTag(text, tag string) bool {
	for _, r := range text {
		switch {
		case r == '/' || unicode.IsSpace(r) || !unicode.IsGraphic(r):
		case unicode.ToLower(r) != rune(tag[0]):
			return false
		case len(tag) == 1:
			return true
		default:
			tag = tag[1:]
		}
	}
	return false
}

// inline makes text safe to use within one line of the prompt.
func inline(text string) string {
	return escapeTags(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, text))
}

package prompt

import (
	"strings"
	"unicode"
)

// The tags that set text from files apart from the prompt's own.
const (
	memoryTag = "agent_memory"
	skillsTag = "agent_skills"
)

// defuse keeps text from opening or closing one of the prompt's tags, and leaves
// all other markup as it is.
func defuse(text string) string {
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

// startsTag reads as loosely as a model might: past slashes, spaces, unseen
// characters and letter case.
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

// inline makes text safe to stand within one line of the prompt.
func inline(text string) string {
	return defuse(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, text))
}

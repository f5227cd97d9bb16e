package egress

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxPath = 2048

// lookalikes are the characters that Unicode normalisation, or a server's
// conversion to a code page, turns into a dot, a slash, a semicolon or a percent sign.
const lookalikes = "\u037e\u2024\u2025\u2026\u2044\u2215\u2216\ufe14\ufe19\ufe30\ufe52\ufe54\ufe68\ufe6a\uff05\uff0e\uff0f\uff1b\uff3c"

// pathOf returns a request's path as it would be sent on, without the query.
func pathOf(r *http.Request) string { return cmp.Or(r.URL.Opaque, r.URL.EscapedPath(), "/") }

// readPath decodes a request's path. It fails if servers could disagree on what
// the path names, since the proxy cannot know how this one would normalise it.
//
// There is one exception, because npm asks for a scoped package as @scope%2fname.
// Such a path has two readings: with a slash there, and with "%2f".
func readPath(escaped string) (readings []string, ok bool) {
	if len(escaped) > maxPath {
		return nil, false
	}
	segments, scoped := strings.Split(escaped, "/"), false
	for i, segment := range segments {
		decoded, err := url.PathUnescape(segment)
		if err != nil || escapesNeedlessly(segment) || strings.ContainsAny(decoded, "%?#") {
			return nil, false
		}
		if slashes := strings.Count(decoded, "/"); slashes > 0 {
			if scoped || slashes > 1 || decoded[0] != '@' {
				return nil, false
			}
			scoped = true
		}
		segments[i] = strings.Replace(decoded, "/", "%2f", 1)
	}
	readings = []string{strings.Join(segments, "/")}
	if scoped {
		readings = append(readings, strings.Replace(readings[0], "%2f", "/", 1))
	}
	return readings, isPlain(readings[len(readings)-1])
}

// escapesNeedlessly reports whether a well-formed segment escapes a character that no client escapes.
func escapesNeedlessly(segment string) bool {
	for _, rest := range strings.Split(segment, "%")[1:] {
		c, _ := url.PathUnescape("%" + rest[:2])
		if c != "~" && url.QueryEscape(c) == c {
			return true
		}
	}
	return false
}

// isPlain reports whether a decoded path is absolute, and has nothing that a server might remove or take for a separator.
func isPlain(path string) bool {
	if !strings.HasPrefix(path, "/") || strings.Contains(path, "//") || strings.ContainsAny(path, `\;`+lookalikes) ||
		!utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return false
	}
	for segment := range strings.SplitSeq(path, "/") {
		if segment != "" && strings.TrimFunc(segment, func(r rune) bool { return r == '.' || unicode.IsSpace(r) }) == "" {
			return false
		}
	}
	return true
}

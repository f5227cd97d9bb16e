package search

import (
	"regexp"
	"strings"
	"testing"
)

// Needles are only an optimisation: every line that the expression matches must be found.
func FuzzMatcherAgreesWithRegexp(f *testing.F) {
	for _, pattern := range []string{"reset", "(?i)ReseT", "e", "té|nn", `(?i)\bcon+e`, "eeeet"} {
		for _, filler := range []string{"e", "cr rese ", "Ré"} {
			f.Add(pattern, filler, "connection reset RESET été eeeet", uint8(200))
		}
	}
	f.Fuzz(func(t *testing.T, pattern, filler, tail string, repeats uint8) {
		m, err := newMatcher(Query{Pattern: pattern, Regex: true})
		line := strings.Repeat(filler, int(repeats)) + tail
		if err != nil || line == "" || strings.ContainsAny(line, "\r\n") {
			t.Skip()
		}
		found := false
		for range m.lines([]byte(line)) {
			found = true
		}
		if want := regexp.MustCompile(pattern).MatchString(line); found != want {
			t.Fatalf("found is %v, want %v", found, want)
		}
		want := strings.Index(line, pattern)
		if want < 0 {
			want = len(line)
		}
		if got := newNeedle(pattern).index([]byte(line)); got != want {
			t.Fatalf("as a literal it is at %d, want %d", got, want)
		}
	})
}

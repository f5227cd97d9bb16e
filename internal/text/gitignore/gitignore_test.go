package gitignore_test

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/text/gitignore"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		text, name       string // a name that ends in a slash is a folder
		ignored, matched bool
	}{
		{"", "a", false, false},
		{"#a", "#a", false, false},
		{`\#a`, "#a", true, true},
		{"*.log", "deep/down/a.log", true, true},
		{"*.log\n!keep.log", "keep.log", false, true},
		{"!keep.log\n*.log", "keep.log", true, true},
		{"build/", "build/", true, true},
		{"build/", "build", false, false},
		{"/build", "build", true, true},
		{"/build", "web/build", false, false},
		{"**/out", "out/", true, true},
		{"out/**", "out/", false, false},
		{"out/**", "out/a/b", true, true},
		{"a  ", "a", true, true},
		{`a\ `, "a ", true, true},
		{"{a,b}", "a", false, false},
		{"{a,b}", "{a,b}", true, true},
		{"[\nb", "b", true, true},
	} {
		name, isDir := strings.CutSuffix(c.name, "/")
		if ignored, matched := gitignore.Parse(c.text).Match(name, isDir); ignored != c.ignored || matched != c.matched {
			t.Errorf("%q on %q = %v, %v; want %v, %v", c.text, c.name, ignored, matched, c.ignored, c.matched)
		}
	}
}

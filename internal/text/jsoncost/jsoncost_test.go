package jsoncost

import (
	"strings"
	"testing"
)

func TestExceeds(t *testing.T) {
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	for _, c := range []struct {
		name, json string
		want       bool
	}{
		{"some numbers", list("1", 1000), false},
		{"many numbers", list("1", 2000), true},
		{"objects", list(`{"a":1}`, 1000), true},
		{"empty objects", list("{ }", 1000), true},
		{"members", "{" + strings.Repeat(`"a":1,`, 1000) + `"a":1}`, true},
		{"nested lists", strings.Repeat("[", 2000) + strings.Repeat("]", 2000), true},
		{"punctuation in a string", `["\\","` + strings.Repeat(`\",[{:`, 10_000) + `"]`, false},
		{"structs", `{"rows":` + list("1", 1000) + "}", true},
		{"structs further down", `{"rows":[{"cells":` + list("1", 1000) + "}]}", true},
		{"structs under another spelling", `{"\u0052OWS" : ` + list("1", 1000) + "}", true},
		{"numbers after structs", `{"rows":[1],"other":` + list("1", 1000) + "}", false},
		{"the key as an element", `["rows",` + list("1", 1000) + "]", false},
		{"invalid JSON", `]}:,["\`, false},
	} {
		if got := Exceeds([]byte(c.json), 100_000, "rows"); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

package markdown

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a default: -rapid.seed=0 is random
	m.Run()
}

func render(source string, width int, colour bool) []string {
	s := Stream{Style: term.Style{Color: colour}, Width: width}
	return append(s.Add(source), s.End()...)
}

func TestPlainRendering(t *testing.T) {
	for _, test := range []struct{ name, source, want string }{
		{"headings", "\n# One #\n\n\n## C#\n### Three\n#4 is text\n\nFive\n====", "One\n═══\n\nC#\n──\nThree\n╌╌╌╌╌\n#4 is text\n\nFive\n════"},
		{"emphasis", "**a\nb** *c* `*d*` ~~e~~\nsnake_case_name 2 * 3 \\* ~5", "a\nb c `*d*` ~~e~~\nsnake_case_name 2 * 3 * ~5"},
		{"names", "a/__init__.py __post_init__\n__two words__ **__b__**", "a/__init__.py __post_init__\ntwo words __b__"},
		{"links", "[a.com](http://b.c)\n<http://d.e> [f](f)\n![g](h.png) &lt; <T>", "a.com (http://b.c)\nhttp://d.e f\nimage: g (h.png) < <T>"},
		{"lists", "- one two three four five six seven\n    * in\n- [x] b\n\n9. c\n  - d\n10. e\n\n    f\ng", "• one two three four five six\n  seven\n  • in\n• [x] b\n\n9. c\n   • d\n10. e\n\n    f\ng"},
		{"quotes", "a\n\n> b\n>\n> - c\n> > d\n\ne", "a\n\n┃ b\n┃\n┃ • c\n┃ ┃ d\n\ne"},
		{"code", "````md\n```\n\n\n# a\t**b** long long long long long\n````\n*c*\n\n    - d", "````md\n```\n\n\n# a\t**b** long long long long long\n````\nc\n\n    - d"},
		{"code in a list", "1. a\n    ```\n    b\n      c\n    ```\n2. d", "1. a\n   ```\n   b\n     c\n   ```\n2. d"},
		{"rule", "a\n\n* * *", "a\n\n" + strings.Repeat("─", 29)},
		{"CRLF", "- a\r\n\r\n```\r\nb\r\n```\r\n", "• a\n\n```\nb\n```"},
		{"wide text", "- " + strings.Repeat("日本語", 6), "• 日本語日本語日本語日本語日\n  本語日本語"},
		{"table", "See:\n| a | n |\n|---|--:|\n| 日本 | 1 |\n| `\\|` | 20 | x |\nend", "See:\na    │      n\n─────┼───────\n日本 │      1\n`|`  │ 20 | x\nend"},
		{"wrapped table", "a|b\n-|-\nx<br>y|one two three four five six seven", "a │ b\n──┼──────────────────────────\nx │ one two three four five\ny │ six seven"},
		{"narrow table", "a|b|c\n-|-|-\nfirst cell|second cell|third cell\n1||3", "a: first cell\nb: second cell\nc: third cell\n\na: 1\nc: 3"},
		{"controls", "\x1b[2J &#27;]0; [a](&#x1b;b)\n&#10;\u202e", `\x1b[2J \x1b]0; a (\x1bb)` + "\n" + `\n\u202e`},
	} {
		if got := strings.Join(render(test.source, 30, false), "\n"); got != test.want {
			t.Errorf("%s: got\n%s\nwant\n%s", test.name, got, test.want)
		}
	}
}

func TestColours(t *testing.T) {
	got := render("# T\n**a `b`** [c](d)\n```diff\n-x\n+y\n```", 30, true)
	want := []string{
		"\x1b[1;4mT\x1b[0m", "\x1b[1ma \x1b[0m\x1b[1;36mb\x1b[0m \x1b[4mc\x1b[0m\x1b[2m (d)\x1b[0m",
		"\x1b[2m```diff\x1b[0m", "\x1b[31m-x\x1b[0m", "\x1b[32m+y\x1b[0m", "\x1b[2m```\x1b[0m",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

var fragments = rapid.SampledFrom([]string{
	"\n", "\n", "\n\n", "\r\n", " ", "  ", "\t", "w", "w w ", "界", "- ", "1. ", "> ", "# ", "```", "```diff\n", "`", "*", "**", "_", "~~", "---", "===",
	"|", "w|w\n-|-\n", "<br>", "[", "](", ")", "![", "<", ">", `\`, "\x1b[2J", "&#27;", "&#x9b;", "\x9b", "\u202e", "\a", "\u00a0",
})

func TestPiecesRenderAsTheWholeDoesAndSafely(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOfN(fragments, 20, 80).Draw(t, "source"), "")
		width, size := rapid.IntRange(8, 40).Draw(t, "width"), rapid.IntRange(1, 9).Draw(t, "size")
		s := Stream{Style: term.Style{Color: true}, Width: width}
		var rows []string
		for piece := range slices.Chunk([]byte(source), size) {
			rows = append(rows, s.Add(string(piece))...)
			s.Preview()()
		}
		preview := s.Preview()
		last := s.End()
		if want := render(source, width, true); !slices.Equal(append(rows, last...), want) || !slices.Equal(preview(), last) {
			t.Fatalf("got %q and %q, previewed as %q, want %q", rows, last, preview(), want)
		}
		shown := strings.Join(render(source, width, false), "")
		if strings.ContainsFunc(shown, func(r rune) bool { return r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
			t.Fatalf("%q holds a control character", shown)
		}
		// Only a link's title, and a target that repeats its text, are left out.
		if !strings.Contains(source, "](") && strings.Count(shown, "w") < strings.Count(source, "w") {
			t.Fatalf("%q has lost text", shown)
		}
	})
}

func TestTablesFit(t *testing.T) {
	const source = "Name|説明|n\n:-:|-|-:\n**a long first cell**|日本語の長い説明がここに入ります|12345\nb|`https://example.com/a/long/path`|6"
	for width := 32; width < 80; width++ {
		for _, row := range render(source, width, true) {
			if ansi.StringWidthWc(row) >= width {
				t.Fatalf("%q does not fit in %d", row, width)
			}
		}
	}
}

func TestALongReplyIsNotHeld(t *testing.T) {
	testenv.SkipIfShort(t, "renders a lot of text")
	for _, repeated := range []string{"word ", "界", "line\n", "[", "*a ", "> ", "- a\n", "a|b\n"} {
		s := Stream{Width: 80}
		s.Add("a|b\n-|-\n")
		for range 3 * maxHeld / (100 * len(repeated)) {
			s.Add(strings.Repeat(repeated, 100))
			if held := len(s.partial) + len(strings.Join(s.paragraph, "")) + len(strings.Join(s.table, "")); held > 2*maxHeld || len(s.open) > maxDepth {
				t.Fatalf("%q: %d bytes and %d containers are held", repeated, held, len(s.open))
			}
		}
	}
}

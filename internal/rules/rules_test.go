package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/policy"
)

const (
	read, write, both      = policy.Read, policy.Write, policy.Read | policy.Write
	allow, interrupt, deny = policy.Allow, policy.Interrupt, policy.Deny
)

func rule(mode policy.Mode, ops policy.Op, paths ...string) policy.Rule {
	return policy.Rule{Ops: ops, Paths: paths, Mode: mode}
}

func compile(t interface{ Fatal(...any) }, list ...policy.Rule) *Set {
	set, err := Compile(list, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// What matches in Deep Agents for Python and for JavaScript, and here. Wherever
// Paddock departs from either, the row says why.
func TestGlobTable(t *testing.T) {
	const y, n = true, false
	const (
		itself = "a subtree includes its top folder"
		dots   = "wildcards match dot names"
		atRoot = "** matches no folder too"
		covers = "deny and interrupt cover what is below a match"
		class  = "classes can be negated"
	)
	for _, c := range []struct {
		glob, path             string
		py, js, allows, denies bool
		why                    string
	}{
		{"/a/**", "/a", n, y, y, y, itself},
		{"/a/**", "/a/", y, y, y, y, ""},
		{"/a/**", "/a/b/c", y, y, y, y, ""},
		{"/a/**", "/a/.env", n, y, y, y, dots},
		{"/a/**", "/a/.git/x", n, y, y, y, dots},
		{"/**", "/", y, y, y, y, ""},
		{"/**", "/.env", n, y, y, y, dots},
		{"/**/.env", "/.env", y, n, y, y, atRoot},
		{"/**/.env", "/.x/.env", n, y, y, y, dots},
		{"/a/*", "/a/b/c", n, n, n, y, covers},
		{"/a", "/a/b", n, n, n, y, covers},
		{"/a/", "/a", n, n, y, y, itself},
		{"/{a,b}/x", "/b/x", y, y, y, y, ""},
		{"/f{1..3}", "/f2", y, y, y, y, ""},
		{"/[!a]", "/b", y, n, y, y, class},
		// "/@(a)" matches "/a" in JavaScript only. Here it is refused: see TestBadRules.
	} {
		if same := c.py == c.js && c.js == c.allows && c.allows == c.denies; same != (c.why == "") {
			t.Errorf("%s on %s: the difference is not marked", c.glob, c.path)
		}
		name, _ := Clean(c.path)
		for mode, want := range map[policy.Mode]bool{allow: c.allows, interrupt: c.denies, deny: c.denies} {
			if got := compile(t, rule(mode, read, c.glob)).Pattern(read, name) != ""; got != want {
				t.Errorf("%v %s on %s: matched = %v", mode, c.glob, c.path, got)
			}
		}
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct{ glob, yes, no string }{
		{"/", "/", "/a"},
		{"/a//./b", "/a/b", "/a"},
		{"/a/**", "/a/b", "/ab"},
		{"/a/*/", "/a/b/c", "/a"},
		{"/a/**/*", "/a/b/c", "/a"},
		{"/a/**/b/**/c", "/a/b/x/b/c", "/a/c"},
		{"/a**b", "/axb", "/a/b"},
		{"{/a,/b/{c,d/e}}", "/b/d/e", "/b/d"},
		{"/a{,.bak}", "/a", "/a."},
		{"/{08..10}", "/09", "/9"},
		{"/{c..a}", "/b", "/d"},
		{"/[{,]", "/{", "/["},
		{`/app/\[id\]/\*`, "/app/[id]/*", "/app/i/x"},
		{"/app/(group)/a b", "/app/(group)/a b", "/app/group/a b"},
		{"/[a-]", "/-", "/b"},
		{"/?", "/é", "/ab"},
		{`/a\\b`, `/a\b`, "/a/b"},
		{"/*.key", `/..\a.key`, `/a.key\`},
		{"/a/*.key", "/a/\xff\n.key", "/a\xff/b.key"},
		{"/caf?", "/caf\xe9", "/caf"},
	} {
		match, err := Match([]string{c.glob})
		if err != nil {
			t.Error(err)
		} else if !match(c.yes) || match(c.no) {
			t.Errorf("%s: %q gives %v, and %q %v", c.glob, c.yes, match(c.yes), c.no, match(c.no))
		}
	}
}

func TestBadRules(t *testing.T) {
	check := func(bad policy.Rule, field, fix string) {
		t.Helper()
		_, err := Compile([]policy.Rule{rule(allow, read, "/ok"), bad}, Options{})
		if e, ok := errors.AsType[*RuleError](err); !ok || e.Index != 1 || e.Field != field || !strings.Contains(err.Error(), fix) {
			t.Errorf("%.60v: got %v, want an error in %s with %q", bad, err, field, fix)
		}
	}
	check(rule(deny, 0, "/a"), "operations", "read, write")
	check(rule(deny, 4, "/a"), "operations", "read, write")
	check(rule(3, read, "/a"), "mode", "interrupt")
	check(rule(deny, read), "paths", "/**")
	check(rule(deny, read, slices.Repeat([]string{"/{1..1000}"}, 101)...), "paths", "use wildcards")
	for glob, fix := range map[string]string{
		"": "/**", "*.pem": "/**/*.pem", "**/.env": `"/**/.env"`, "{/a,b}": "start with /", "!/a": "rule of its own",
		"/a ": "space", "/{a, b}": "space", "/a\r": "control", "/\xff": "UTF-8", "/a/../b": "leads to", "/{..,a}/b": "leads to",
		"/~/a": "home", `/a\b`: "separate folders", `/a\`: "separate folders", "/@(a)": "{a,b}", "/+(a|b)": "{a,b}",
		"/[a": `\[`, "/[]": `\[`, "/[a/b]": `\[`, "/[z-a]": "a-z", "/[[:digit:]]": "[0-9]", "/{a": `\{`, "/a}": `\}`, "/${HOME}": "{a,b}",
		"/{1..2000}": "wildcard", "/" + strings.Repeat("{a,b}", 100): "wildcard", strings.Repeat("/a", maxPattern): "longer",
	} {
		check(rule(deny, read, glob), "paths", fix)
	}
}

func TestVerdictsNameTheirRule(t *testing.T) {
	set, err := Compile([]policy.Rule{
		rule(deny, both, "/vault", "/**/.env"), rule(interrupt, write, "/reports/**"),
	}, Options{Label: "subagent reviewer"})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []policy.Verdict{
		{Mode: deny, Op: write, Path: "/reports/.env", Rule: "rule 1 of subagent reviewer (deny read, write /**/.env)"},
		{Mode: interrupt, Op: write, Path: "/reports/a", Rule: "rule 2 of subagent reviewer (interrupt write /reports/**)"},
		{Mode: allow, Op: read, Path: "/reports/a", Rule: "no rule of subagent reviewer matches (allowed by default)"},
	} {
		if got := set.Judge(want.Op, want.Path); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if got := set.Judge(both, "/reports/a"); got.Mode != interrupt {
		t.Errorf("both operations gave %+v", got)
	}
	if got := set.Literals(write); !slices.Equal(got, []string{"/reports", "/vault"}) {
		t.Errorf("Literals = %q", got)
	}
}

func TestReadable(t *testing.T) {
	set, err := Compile([]policy.Rule{
		rule(deny, write, "/**"), rule(deny, read, "/**/.env"), rule(interrupt, read, "/skills/ask"), rule(deny, read, "/**", "/skills/private"),
	}, Options{Readable: []string{"/memory/[a]*.md", "skills/"}})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]policy.Mode{
		"/memory/[a]*.md": allow, "/memory/a.md": deny, "/skills": allow, "/skills/a/SKILL.md": allow,
		"/skills/a/.env": deny, "/skills/ask/x": interrupt, "/skills/private/x": deny, "/skillset": deny,
	} {
		if got := set.Judge(read, name); got.Mode != want || set.Judge(write, name).Mode != deny {
			t.Errorf("got %+v, want %v and no write", got, want)
		}
	}
}

func TestFolded(t *testing.T) {
	set := compile(t, rule(deny, read, "/**/.ssh", "/Café/*.KEY", "/[A-C]x", "/σ"), rule(allow, read, "/Src/**"), rule(interrupt, read, "/**"))
	for name, want := range map[string]policy.Mode{
		"/src/.SSH/id": deny, "/src/.ßh": deny, "/src/.ſsh": deny, "/src/.s\u200csh": deny, "/CAFE\u0301/a.\u212aey": deny,
		"/bX": deny, "/ς": deny, "/SRC/\xffA": allow, "/cafe/a.key": interrupt,
	} {
		if got := set.Folded().Judge(read, name); got.Mode != want || got.Path != name {
			t.Errorf("got %+v for %q, want %v", got, name, want)
		}
		if got := set.Judge(read, name); got.Mode != interrupt {
			t.Errorf("unfolded: %+v", got)
		}
	}
}

func TestBelowPrunes(t *testing.T) {
	set := compile(t,
		rule(deny, read, "/ws/vault", "/ws/keys/*"), rule(interrupt, read, "/ws/hr/**/*.csv"),
		rule(allow, read, "/ws/**", "/one/file"), rule(deny, read, "/**"), rule(interrupt, read, "/ws/src/never"))
	const a, i, d = Modes(1) << allow, Modes(1) << interrupt, Modes(1) << deny
	for dir, want := range map[string]Modes{
		"/": a | i | d, "/ws/src": a, "/ws/vault": d, "/ws/vault/x": d, "/ws/keys": d,
		"/ws/hr/x": a | i, "/one": a | d, "/one/file": d, "/other": d,
	} {
		if got := set.Below(read, dir); got != want {
			t.Errorf("Below(%s) = %03b, want %03b", dir, got, want)
		}
	}
}

// manyRules mixes literal, anchored and unanchored patterns.
func manyRules(n int) (list []policy.Rule) {
	shapes := []string{
		"/workspace/services/svc%d/config.yaml", "/workspace/services/svc%d/**", "/workspace/**/gen%d/*.go", "/**/.env%d",
		"/**/*.ext%d", "/**/cache%d-*", "/**/*secret%d*", "/workspace/*/svc%d/{a,b}/[a-f]*.json",
	}
	for i := range n {
		list = append(list, rule(policy.Mode(i%3), both, fmt.Sprintf(shapes[i%len(shapes)], i)))
	}
	return list
}

var benchPaths = map[string]string{
	"no match":   "/workspace/services/billing/internal/handlers/invoice_test.go",
	"anchored":   "/workspace/services/svc993/internal/handlers/invoice_test.go",
	"unanchored": "/workspace/services/billing/deploy/cache997-a/my-secret990.ext996",
}

func TestJudgeDoesNotAllocate(t *testing.T) {
	set := compile(t, manyRules(1000)...)
	for _, name := range benchPaths {
		if n := testing.AllocsPerRun(10, func() { set.Judge(read, name); set.Below(read, name) }); n > 0 {
			t.Errorf("%s took %v allocations", name, n)
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	for _, n := range []int{10, 1000} {
		set := compile(b, manyRules(n)...)
		for kind, name := range benchPaths {
			b.Run(fmt.Sprintf("%d rules/%s", n, kind), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					set.Judge(read, name)
				}
			})
		}
	}
}

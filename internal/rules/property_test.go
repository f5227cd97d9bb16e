package rules

import (
	"flag"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"

	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) {
	// Use a fixed seed by default. Pass -rapid.seed=0 for a random one.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func joined(parts []string, most int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, most), func(names []string) string {
		return "/" + strings.Join(names, "/")
	})
}

var (
	anyGlob = joined([]string{"a", "b", "ab", ".a", "**", "**", "*", "?", "a*", "*b", "*a*", "?a", "[ab]", "[!a]", "[a-c]*", "{a,b}", "{a/b,.a}"}, 3)
	anyName = []string{"a", "b", "ab", "ba", ".a", "A", `a\b`, "\xff"}
	anyRule = rapid.Custom(func(t *rapid.T) policy.Rule {
		mode, ops := rapid.Uint8Range(0, 2).Draw(t, "mode"), rapid.Uint8Range(1, 3).Draw(t, "ops")
		return rule(policy.Mode(mode), policy.Op(ops), rapid.SliceOfN(anyGlob, 1, 2).Draw(t, "paths")...)
	})
	anyRules = rapid.SliceOfN(anyRule, 1, 6)
)

// everyPath returns all paths of up to three names.
func everyPath() []string {
	all := []string{""}
	for i := 0; strings.Count(all[i], "/") < 3; i++ {
		for _, name := range anyName {
			all = append(all, all[i]+"/"+name)
		}
	}
	return all[1:]
}

// oracle is a slow, direct implementation of the rules.
func oracle(list []policy.Rule, op policy.Op, name string) (policy.Mode, string) {
	for _, r := range list {
		for _, glob := range r.Paths {
			if r.Ops&op != 0 && oracleMatches(r.Mode, glob, name) {
				return r.Mode, glob
			}
		}
	}
	return allow, ""
}

func oracleMatches(mode policy.Mode, glob, name string) bool {
	// Append a name, to avoid depending on whether doublestar's "/a*/**" matches
	// "/a".
	for ; name != "/"; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(glob+"/end", name+"/end") {
			return true
		}
		if mode == allow {
			break
		}
	}
	return false
}

func TestJudgeAgreesWithDoublestar(t *testing.T) {
	paths := everyPath()
	rapid.Check(t, func(t *rapid.T) {
		list := anyRules.Draw(t, "rules")
		set := compile(t, list...)
		for _, name := range paths {
			for _, op := range []policy.Op{read, write} {
				if mode, glob := oracle(list, op, name); set.Judge(op, name).Mode != mode || set.Pattern(op, name) != glob {
					t.Fatalf("got %+v, want %v by %q", set.Judge(op, name), mode, glob)
				}
			}
		}
	})
}

func TestBelowIsSound(t *testing.T) {
	paths := everyPath()
	rapid.Check(t, func(t *rapid.T) {
		exact, err := Compile(anyRules.Draw(t, "rules"), Options{Readable: []string{"/a/b"}})
		if err != nil {
			t.Fatal(err)
		}
		for _, set := range []*Set{exact, exact.Folded()} {
			for _, name := range paths {
				verdict := set.Judge(read, name)
				for dir := name; dir != "/"; {
					if dir = path.Dir(dir); !set.Below(read, dir).Has(verdict.Mode) {
						t.Fatalf("Below(%q) = %03b, but %+v", dir, set.Below(read, dir), verdict)
					}
				}
			}
		}
	})
}

// A pattern is called shadowed exactly when no path is found that it decides.
func TestShadowsAreExact(t *testing.T) {
	paths := everyPath()
	rapid.Check(t, func(t *rapid.T) {
		set := compile(t, anyRules.Draw(t, "rules")...)
		decides := make(map[rank]string)
		for _, name := range paths {
			decides[set.read.match(name)] = name
		}
		s := newShadowFinder(set)
		for r, e := range set.entries {
			if e.ops&read == 0 {
				continue
			}
			example, _, ok := s.decidedBy(rank(r), read, s.nfas[r])
			if clean, _ := CleanExact(example); ok && (clean != example || set.read.match(example) != rank(r)) {
				t.Fatalf("%s does not decide %q", e.text, example)
			}
			if !ok && decides[rank(r)] != "" {
				t.Fatalf("%s is called shadowed, but decides %q", e.text, decides[rank(r)])
			}
		}
	})
}

// The trie and the linter's nfa implement the same patterns, and must agree.
func FuzzPattern(f *testing.F) {
	for _, glob := range []string{"/**/*.{a,b}", `/[!a-c\]]?/`, "/{1..3}/**/x", `/\{*`, "/[É-ü]*", "/a{,/**}"} {
		f.Add(glob, "/x/y.a")
	}
	f.Fuzz(func(t *testing.T, glob, typed string) {
		set, err := Compile([]policy.Rule{rule(allow, read, glob)}, Options{})
		name, nameErr := CleanExact(strings.ToValidUTF8(typed, "?"))
		if err != nil || nameErr != nil || name == "/" {
			return
		}
		m := newNFA(set.entries[0].patterns)
		positions := m.start()
		for _, r := range name {
			positions = m.advance(positions, r)
		}
		if got := set.Pattern(read, name) != ""; got != m.accepts(positions) {
			t.Fatalf("%q on %q: the trie says %v", glob, name, got)
		}
		set.Folded().Judge(read, name)
	})
}

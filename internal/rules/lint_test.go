package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestLint(t *testing.T) {
	catchAll := rule(deny, both, "/**")
	list := func(rules ...policy.Rule) []policy.Rule { return append(rules, catchAll) }
	disk := slices.Values([]string{"/workspace/.env", "/workspace/src/.env", "/workspace/src/main.go", "/workspace/secrets/tls.key"})
	for name, c := range map[string]struct {
		in   LintInput
		want []string // code, severity, rule and path
	}{
		"a team assistant's first rules": {
			LintInput{
				Rules:  list(rule(allow, both, "/workspace/src/**", "/workspace/tests/**"), rule(deny, both, "/workspace/.env", "/workspace/secrets/**")),
				Memory: []string{"/memory/AGENTS.md"}, InterruptOn: []string{"edit_file"}, ReadableDiskFiles: disk,
			},
			[]string{"memory-read-only warning 3 /memory/AGENTS.md", "gate-bypass warning 0", "readable-secret warning 1 /workspace/src/.env"},
		},
		"the same, fixed": {
			LintInput{
				Rules:  list(rule(deny, both, "/**/.env", "/workspace/secrets/**"), rule(allow, both, "/workspace/{src,tests}/**", "/memory/AGENTS.md")),
				Memory: []string{"/memory/AGENTS.md"}, InterruptOn: []string{"edit_file", "write_file"}, ReadableDiskFiles: disk,
			}, nil,
		},
		"deny after allow":       {LintInput{Rules: list(rule(allow, both, "/w/**"), rule(deny, both, "/w/.env"))}, []string{"shadowed error 2"}},
		"for one operation":      {LintInput{Rules: list(rule(allow, read, "/w/**"), rule(deny, both, "/w/**/*.pem"))}, []string{"shadowed error 2"}},
		"by wildcards":           {LintInput{Rules: list(rule(deny, read, "/**/*.p?m"), rule(allow, read, "/w/a*[0-9].pem"))}, []string{"shadowed error 2"}},
		"by two rules together":  {LintInput{Rules: list(rule(allow, read, "/w/[a-m]*/"), rule(allow, read, "/w/[!a-m]*/"), rule(deny, read, "/w/*/key"))}, []string{"shadowed error 3"}},
		"to the same effect":     {LintInput{Rules: list(rule(deny, read, "/w"), rule(deny, read, "/w/a"))}, []string{"shadowed warning 2"}},
		"after the catch-all":    {LintInput{Rules: []policy.Rule{catchAll, rule(allow, read, "/w/**")}}, []string{"shadowed error 2"}},
		"in part":                {LintInput{Rules: list(rule(allow, both, "/w/src/**"), rule(deny, both, "/**/.env"))}, []string{"partly-shadowed warning 2 /w/src/.env"}},
		"an exception too wide":  {LintInput{Rules: list(rule(allow, read, "/**/.env.example", "/w/vault/public/**"), rule(deny, read, "/w/vault"))}, []string{"partly-shadowed warning 2 /w/vault/.env.example"}},
		"exceptions within":      {LintInput{Rules: list(rule(allow, read, "/w/vault/public/**"), rule(deny, read, "/w/vault"))}, nil},
		"no catch-all rule":      {LintInput{Rules: []policy.Rule{rule(deny, write, "/**")}}, []string{"no-closing-rule warning 0"}},
		"unanchored interrupt":   {LintInput{Rules: list(rule(interrupt, read, "/**/*.csv", "/w/**/*.xls"))}, []string{"unanchored-interrupt warning 1"}},
		"every write interrupts": {LintInput{Rules: []policy.Rule{rule(interrupt, both, "/**")}, InterruptOn: []string{"edit_file"}}, nil},
		"stray double star":      {LintInput{Rules: list(rule(deny, read, "/**.pem"))}, []string{"stray-double-star warning 1"}},
		"unreadable memory":      {LintInput{Rules: list(rule(deny, read, "/m")), Memory: []string{"/m/a.md"}}, []string{"memory-unreadable error 1 /m/a.md"}},
		"a bad rule":             {LintInput{Rules: list(rule(deny, read, "a"))}, []string{"invalid error 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, f := range Lint(c.in) {
				t.Log(f.Message, "\n", f.Mend)
				got = append(got, strings.TrimSpace(fmt.Sprintln(f.Code, f.Severity, f.Rule, f.Path)))
				if f.Message == "" || f.Mend == "" {
					t.Errorf("%+v lacks a message or a fix", f)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestLintBlamesTheMountForReadOnlyMemory(t *testing.T) {
	readOnly := func(op policy.Op, _ string) policy.Verdict {
		if op == write {
			return policy.Verdict{Mode: deny, Rule: "the mount is read-only"}
		}
		return policy.Verdict{}
	}
	got := Lint(LintInput{Rules: []policy.Rule{rule(allow, both, "/**")}, Memory: []string{"/m.md"}, Judge: readOnly})
	if len(got) != 1 || !strings.Contains(got[0].Mend, "read_only") {
		t.Errorf("got %+v", got)
	}
}

func TestLintSaysWhenItGivesUp(t *testing.T) {
	testenv.SkipIfShort(t, "lints 1,000 rules and exhausts the search budget")
	hard := "/*a" + strings.Repeat("?", 40)
	for _, c := range []struct {
		rules   []policy.Rule
		givesUp bool
	}{{manyRules(1000), false}, {[]policy.Rule{rule(allow, read, hard), rule(deny, read, hard+"b")}, true}} {
		if got := slices.ContainsFunc(Lint(LintInput{Rules: c.rules}), func(f Finding) bool { return f.Code == "unchecked" }); got != c.givesUp {
			t.Errorf("%d rules: gave up = %v", len(c.rules), got)
		}
	}
}

package prompt

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/policy"
)

func (f *fixture) wantMemory(p Prompt, want ...string) {
	f.Helper()
	var got []string
	for _, file := range p.Memory {
		got = append(got, file.Path)
	}
	if !slices.Equal(got, want) {
		f.Errorf("loaded %q, want %q; the warnings are %q", got, want, p.Warnings)
	}
}

func (f *fixture) lacks(text string, unwanted ...string) {
	f.Helper()
	for _, phrase := range unwanted {
		if strings.Contains(text, phrase) {
			f.Errorf("did not want %q in:\n%.3000s", phrase, text)
		}
	}
}

// use returns the instructions that using a file brings.
func (f *fixture) use(p Prompt, file string) string {
	access := Access{Folders: []string{filepath.ToSlash(filepath.Dir(file))}, Files: []string{file}}
	text, _, _ := p.Folders.Load(f.Context(), f.agent.View(gate.DenyInterrupts), access, largeMemory, func(string) bool { return false })
	return text
}

func TestReferences(t *testing.T) {
	for text, want := range map[string]string{
		"See @a.md, (@./b.md) and **@c/d.md**. Again: @a.md!": "a.md|./b.md|c/d.md",
		`@my\ notes.md @"two words.md" @a.md#intro`:           "my notes.md|two words.md|a.md",
		"me@example.com `@a` ``x ` @b`` <!-- @c\n@d --> @":    "",
		"```sh\n@a\n~~~\n@b\n```\n@c\n~~~\n@d":                "c",
		"````\n```\n@a\n```\n````\n@b":                        "b",
		"text\n\n    @code\n\n- item\n\n    - @nested":        "nested",
		"see\u00a0@a\u00a0too":                                "a",
		"an odd ` mark @a\nand ` another":                     "a",
	} {
		if got := strings.Join(References(text), "|"); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestImports(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		f.put(files{
			"/ws/CLAUDE.md":      "\uFEFFUse @acme/ui, and ask @sam.\r\n@./docs/style.md\r\n`@code.md` @docs\r\n",
			"/ws/docs/style.md":  "style @naming.md",
			"/ws/docs/naming.md": "naming @style.md @../CLAUDE.md",
			"/ws/code.md":        "unseen", "/ws/naming.md": "unseen",
		})
		p := f.build(Input{Memory: []string{"/ws/CLAUDE.md", "/ws/docs/naming.md"}})
		if f.wantMemory(p, "/ws/CLAUDE.md", "/ws/docs/style.md", "/ws/docs/naming.md"); p.Warnings != nil {
			f.Error(p.Warnings)
		}
	})
}

func TestImportsStopAtFourHopsByTheShortestWay(t *testing.T) {
	f := open(t, backend.State())
	for i := range 7 {
		f.put(files{fmt.Sprintf("/ws/%d.md", i): fmt.Sprintf("@%d.md", i+1)})
	}
	p := f.build(Input{Memory: []string{"/ws/0.md"}})
	f.wantMemory(p, "/ws/0.md", "/ws/1.md", "/ws/2.md", "/ws/3.md", "/ws/4.md")
	f.has(strings.Join(p.Warnings, "\n"), "@5.md in /ws/4.md was not loaded: imports are followed 4 deep")

	f.put(files{"/ws/0.md": "@1.md @4.md", "/ws/6.md": "the end"})
	p = f.build(Input{Memory: []string{"/ws/0.md"}})
	if f.has(p.System, "the end"); p.Warnings != nil {
		t.Error(p.Warnings)
	}
}

func TestImportsObeyTheRules(t *testing.T) {
	for _, mode := range []policy.Mode{policy.Deny, policy.Interrupt} {
		f := open(t, backend.Disk(t.TempDir()))
		f.put(files{"/ws/CLAUDE.md": "@.env @gone.md @~/mine.md @logo.png", "/ws/.env": "unseen", "/ws/logo.png": "\x89PNG\xff", "/ws/a/CLAUDE.md": "@../.env"})
		f.restrict(mode, "/**/.env")
		p := f.build(Input{Memory: []string{"/ws/CLAUDE.md"}})
		f.wantMemory(p, "/ws/CLAUDE.md")
		f.has(strings.Join(p.Warnings, "\n"), "@.env in /ws/CLAUDE.md was not loaded", "no file /ws/gone.md", "no home folder", "@logo.png")
		nested := f.use(p, "/ws/a/x")
		f.has(nested, "@../.env in /ws/a/CLAUDE.md was not loaded")
		f.lacks(p.System+nested, "unseen")
	}
}

func TestOtherAgentsFolderFiles(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		f.put(files{
			"/ws/AGENTS.md": "unseen", "/ws/AGENTS.override.md": "root override",
			"/ws/a/AGENTS.md": "unseen", "/ws/a/AGENTS.override.md": "first", "/ws/a/CLAUDE.md": "second @more.md", "/ws/a/more.md": "third",
			"/ws/a/.claude/CLAUDE.md": "fourth", "/ws/a/.claude/rules/r.md": "fifth", "/ws/a/CLAUDE.local.md": "sixth",
			"/ws/a/b/AGENTS.override.md": "\n", "/ws/a/b/AGENTS.md": "seventh\n", "/ws/a/b/CLAUDE.md": "seventh\r\n", "/ws/c/CLAUDE.md": "seventh",
		})
		p := f.build(Input{Memory: []string{"/ws/AGENTS.md"}})
		f.wantMemory(p, "/ws/AGENTS.override.md")
		text, last := f.use(p, "/ws/a/b/x.js"), 0
		for _, word := range []string{"first", "second", "third", "fourth", "fifth", "sixth", "seventh"} {
			at := strings.Index(text, word)
			if at < last || strings.Count(text, word) != 1 {
				f.Errorf("%q is missing, repeated or out of order in:\n%s", word, text)
			}
			last = at
		}
		f.lacks(text, "unseen", "root override")
		f.has(f.use(p, "/ws/c/x.js"), "seventh") // the same words, about another folder
	})
}

func TestLinkedInstructionsAndSkillsLoadOnce(t *testing.T) {
	dir := t.TempDir()
	f := open(t, backend.Disk(dir))
	f.put(files{"/ws/AGENTS.md": "once", "/ws/.agents/skills/a/SKILL.md": skill("a", "A."), "/ws/.claude/skills/README": ""})
	for link, target := range map[string]string{"CLAUDE.md": "AGENTS.md", ".claude/skills/a": "../../.agents/skills/a"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Skip(err)
		}
	}
	p := f.build(Input{Memory: []string{"/ws/AGENTS.md", "/ws/CLAUDE.md"}, Skills: []string{"/ws/.agents/skills", "/ws/.claude/skills"}})
	f.wantMemory(p, "/ws/AGENTS.md")
	if text := f.use(p, "/ws/x"); text != "" || len(p.Skills) != 1 || p.SkillErrors != nil {
		t.Errorf("got %q, %v and %q", text, p.Skills, p.SkillErrors)
	}
}

func TestRuleFiles(t *testing.T) {
	for _, memory := range [][]string{{"/ws/.claude/rules/"}, nil} { // listed, or found on the first use
		for paths, matches := range map[string][]string{
			"\n  - \"src/**/*.{ts,tsx}\"":      {"/ws/src/a.ts", "/ws/src/b/c.tsx"},
			"\n- **/*.ts\n- !src/a.ts":         {"/ws/a.ts"},
			" src/*.{ts,tsx}, docs/":           {"/ws/src/a.ts", "/ws/docs/d/e.txt"},
			" *.ts":                            {"/ws/src/a.ts", "/ws/a.ts"},
			" [\"./src/b/**\", \"/ws/a.ts\"] ": {"/ws/src/b/c.tsx"},
		} {
			f := open(t, backend.State())
			f.put(files{
				"/ws/.claude/rules/team/always.md": "---\ndescription: unseen\n---\nalways", "/ws/.claude/rules/notes.txt": "unseen",
				"/ws/.claude/rules/some.md": strings.ReplaceAll("\uFEFF---\npaths:"+paths+"\n---\nsometimes", "\n", "\r\n"),
			})
			for _, file := range []string{"/ws/src/a.ts", "/ws/src/b/c.tsx", "/ws/a.ts", "/ws/docs/d/e.txt"} {
				p := f.build(Input{Memory: memory})
				text := p.System + f.use(p, "/ws/README") + "\nnow" + f.use(p, file) + f.use(p, file)
				before, after, _ := strings.Cut(text, "\nnow")
				f.lacks(before, "sometimes", "unseen")
				if got := strings.Count(after, "sometimes"); strings.Count(text, "\nalways") != 1 || got > 1 || got == 1 != slices.Contains(matches, file) {
					t.Errorf("with %q, paths:%s and %s gave:\n%s", memory, paths, file, text)
				}
			}
		}
	}
}

func TestRuleWithBadPathsAlwaysApplies(t *testing.T) {
	f := open(t, backend.State())
	f.put(files{"/ws/rules/a.md": "---\npaths: \"open\n---\nkept", "/ws/rules/b.md": "---\npaths: \"a/{b\"\n---\nalso kept"})
	p := f.build(Input{Memory: []string{"/ws/rules"}})
	f.has(p.System, "\nkept", "also kept", "a.md is loaded for every file, because line 2", "b.md is loaded for every file")
}

func TestNestedAndManualSkills(t *testing.T) {
	f := open(t, backend.State())
	f.put(files{
		"/ws/brew/SKILL.md": skill("brew", "Offered."), "/ws/brew/examples/x/SKILL.md": skill("x", "unseen"),
		"/ws/.core/grind/SKILL.md": skill("grind", "Offered."), "/ws/team/a/pour/SKILL.md": skill("pour", "Offered.\nuser-invocable: false"),
		"/ws/deploy/SKILL.md": skill("deploy", "unseen\ndisable_model_invocation: True"), "/ws/open/SKILL.md": skill("open", "Offered.\ndisable-model-invocation: false"),
		"/ws/wipe/SKILL.md": skill("wipe", "unseen"), "/ws/wipe/agents/openai.yaml": "policy:\r\n  allow_implicit_invocation: false # ask\r\n",
		"/ws/odd/SKILL.md": skill("odd", "unseen"), "/ws/odd/agents/openai.yaml": "policy: {allow_implicit_invocation: false",
		"/ws/brew/agents/openai.yaml": "policy:\n  allow_implicit_invocation: true",
		"/ws/.1/2/3/4/5/6/SKILL.md":   skill("deep", "unseen"), "/ws/.git/y/SKILL.md": skill("y", "unseen"),
	})
	p := f.build(Input{Skills: []string{"/ws"}})
	if f.lacks(p.System, "unseen"); strings.Count(p.System, "Offered.") != 4 || len(p.SkillErrors) != 1 {
		t.Error(p.System)
	}
	f.has(strings.Join(append(p.Warnings, p.SkillErrors...), "\n"), "skipped /ws/.1/2/3/4/5/6: ", "/ws/odd/SKILL.md: the model is not offered it")
	commands, _ := Commands(t.Context(), f.agent.View(gate.DenyInterrupts), nil, []string{"/ws"})
	if got := names(commands); got != "brew deploy grind odd open wipe" {
		t.Errorf("people can run %s", got)
	}
}

func TestANestedSkillDoesNotReplaceOneAboveIt(t *testing.T) {
	f := open(t, backend.State())
	f.put(files{"/ws/a/brew/SKILL.md": skill("brew", "Current."), "/ws/a/.archive/brew/SKILL.md": skill("brew", "Old."), "/ws/b/x/brew/SKILL.md": skill("brew", "Mine.")})
	f.has(f.build(Input{Skills: []string{"/ws/a"}}).System, "Current.", "skipped /ws/a/.archive/brew/SKILL.md")
	f.has(f.build(Input{Skills: []string{"/ws/a", "/ws/b"}}).System, "Mine.")
}

func TestProseIsNoImportUnderACatchAllDeny(t *testing.T) {
	f := open(t, backend.State())
	f.put(files{"/ws/CLAUDE.md": "Use @acme/ui, ask @sam, and see @keys.txt."})
	f.restrict(policy.Deny, "/ws/[a-z]*", "/ws/*/**/ui")
	if p := f.build(Input{Memory: []string{"/ws/CLAUDE.md"}}); len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0], "@keys.txt") {
		t.Errorf("the warnings are %q", p.Warnings)
	}
}

func TestWhatOneSearchReadsIsBounded(t *testing.T) {
	f := open(t, backend.State())
	f.put(files{"/ws/a.md": "first", "/ws/b.md": "second"})
	view := newReader(f.agent.View(gate.DenyInterrupts))
	view.read = maxRead - len("first")
	l := newLoader(view)
	l.add(t.Context(), instruction{path: "/ws/CLAUDE.md", text: "@a.md @b.md"}, 0)
	if f.has(strings.Join(l.problems(), "\n"), "@b.md in /ws/CLAUDE.md was not loaded", "32 MiB in all"); len(l.files) != 2 {
		t.Errorf("loaded %v", l.files)
	}
}

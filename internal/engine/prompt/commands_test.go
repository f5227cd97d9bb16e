package prompt

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
)

func names(commands []Command) string {
	var all []string
	for _, command := range commands {
		all = append(all, command.Name)
	}
	return strings.Join(all, " ")
}

func TestCommandsAreFound(t *testing.T) {
	f := open(t, backend.State())
	f.put(files{
		"/ws/c/triage.md": "\uFEFF---\r\ndescription: Sort an issue\r\nargument-hint: [id]\r\n---\r\nBody", "/ws/c/Plain.MD": "\n# The title\nBody",
		"/ws/c/web/test.md": "a", "/ws/c/api/test.md": "b", "/ws/c/api/only one.md": "c", "/ws/c/pdf.md": "loses", "/ws/c/x.txt": "",
		"/ws/s/pdf/SKILL.md": skill("pdf", "Wins."), "/ws/s/zip/SKILL.md": "No front matter.",
	})
	commands, warnings := Commands(t.Context(), f.agent.View(gate.DenyInterrupts), []string{"/ws/c/", "/gone"}, []string{"/ws/s"})
	if got := names(commands); got != "api:only-one api:test pdf Plain triage web:test zip" || len(warnings) != 1 {
		t.Fatalf("got %s, and %q", got, warnings)
	}
	if c := commands[4]; c.Description != "Sort an issue" || c.ArgumentHint != "[id]" || commands[3].Description != "The title" || !commands[2].Skill {
		t.Errorf("got %+v", commands)
	}
	for name, want := range map[string]string{"plain": "Plain", "only-one": "api:only-one", "test": "api:test web:test", "web:test": "web:test", "tmp": ""} {
		if got := names(Find(commands, name)); got != want {
			t.Errorf("/%s is %q, want %q", name, got, want)
		}
	}
}

func TestExpand(t *testing.T) {
	for _, test := range []struct{ body, typed, want string }{
		{"Fix $ARGUMENTS.", `12 "a b"`, `Fix 12 "a b".`},
		{"$1 then $0, $ARGUMENTS[2]", `it's "a b" 'c'`, "a b then it's, c"},
		{"Review.", "main.go", "Review.\n\nARGUMENTS: main.go"},
		{"Review $ARGUMENTS", "", "Review "},
		{`Under $100 or \$0, for $0`, "x", "Under $100 or $0, for x"},
		{"$0 $1", "$1 $ARGUMENTS", "$1 $ARGUMENTS"},
		{"Do $ARGUMENTS", "!`date`", "Do !`date`"},
		{"Wow!`x` and `!`y``. Log: !`git log`.", "", "Wow!`x` and `!`y``. Log: <git log>."},
		{"A\n```!\none\ntwo\n```\nB", "", "A\n<one\ntwo>\nB"},
		{"!`git diff $ARGUMENTS` !`ls $2`", "a b", "<git diff 'a' 'b'> <ls >"},
		{"!`awk '{print $1}' ${CLAUDE_SKILL_DIR}/f`", "", "<awk '{print $1}' '/c'/f>"},
	} {
		pieces, err := Command{Path: "/c/x.md", body: test.body}.Expand(test.typed)
		got := ""
		for _, piece := range pieces {
			if got += piece.Text; piece.Script != "" {
				got += "<" + piece.Script + ">"
			}
		}
		if got != test.want || err != nil {
			t.Errorf("%q with %q gave %q, %v; want %q", test.body, test.typed, got, err, test.want)
		}
	}
}

func TestArgumentsNeverBecomeShellSyntax(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sh"); err != nil {
		testenv.Missing(t, "sh")
	}
	scripts := []string{
		`printf %s $0`, `printf %s "$0"`, `printf %s '$0'`, `printf %s $ARGUMENTS`, `printf %s "${ARGUMENTS}"`, `printf %s $ARGUMENTS[0]`,
		`v=$0; printf %s "$v"`, `printf %s "$(printf %s "$0")"`, `printf %s ''$ARGUMENTS""`,
	}
	for _, typed := range []string{`a;echo`, "$(echo)`echo`", `a'b"c\`, `*|&>x#`} {
		script, err := (&arguments{typed: typed, words: splitWords(typed)}).bind(strings.Join(scripts, "\n"))
		if err != nil {
			t.Fatal(err)
		}
		sh := exec.CommandContext(t.Context(), "sh", "-c", script)
		sh.Dir = t.TempDir()
		if got, err := sh.Output(); string(got) != strings.Repeat(typed, len(scripts)) || err != nil {
			t.Errorf("%s\nprinted %q, %v", script, got, err)
		}
	}
	for _, script := range []string{
		`eval "echo $0"`, `env bash -lc "echo $0"`, `sh -c 'echo $ARGUMENTS'`, `echo $(($0))`, "cat <<E\n$0\nE", "echo `echo $0`", `echo "${x:-$0}"`, `echo $'$0'`, `echo "$0`,
	} {
		if bound, err := (&arguments{typed: "a", words: []string{"a"}}).bind(script); err == nil {
			t.Errorf("%s became %s", script, bound)
		}
	}
}

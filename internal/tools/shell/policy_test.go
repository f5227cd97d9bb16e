package shell

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/policy"
)

const ask = policy.Interrupt // stands for undecided

var policyCases = map[string]policy.Mode{
	`ls`:                               policy.Allow,
	`ls | wc -l`:                       policy.Allow,
	`ls *.go && (go test ./... 2>&1)`:  policy.Allow,
	`wc -l $(ls) <(ls) >/dev/null`:     policy.Allow,
	"ls\n\n'l's \"-l\"; l\\s":          policy.Allow,
	`git status`:                       policy.Allow,
	`ls 'rm -rf; $(touch x)'`:          policy.Allow,
	`ls && touch x`:                    ask,
	`ls > x`:                           ask,
	`ls >& x`:                          ask,
	`ls 2>> x`:                         ask,
	`ls {fd}>/dev/null`:                ask,
	`wc < x`:                           ask,
	"wc <<E\n$(touch x)\nE":            ask,
	`ls $(touch x)`:                    ask,
	"ls `ls`":                          ask,
	`ls <(touch x)`:                    ask,
	`ls & touch x`:                     ask,
	`go build`:                         ask,
	`go`:                               ask,
	`go $(ls)`:                         ask,
	`lsof`:                             ask,
	`./ls`:                             ask,
	`l?`:                               ask,
	`{ls,x}`:                           ask,
	`$(ls)`:                            ask,
	`PATH=. ls`:                        ask,
	`PATH=.; ls`:                       ask,
	`export PATH=.; ls`:                ask,
	`for PATH in .; do ls; done`:       ask,
	`ls() { wc; }; ls`:                 ask,
	`ls ${x:=1}`:                       ask,
	`ls $((x))`:                        ask,
	`ls $'\x41'`:                       ask,
	`[[ -v x ]] && ls`:                 ask,
	"ls # \\\ntouch x":                 ask,
	"ls \\\r\ntouch x":                 ask,
	`ls "`:                             ask,
	`env ls`:                           ask,
	`git -C . push`:                    ask,
	`git $(ls)`:                        ask,
	``:                                 ask,
	`rm x`:                             policy.Deny,
	`/bin/rm x`:                        policy.Deny,
	`\r"m" x`:                          policy.Deny,
	`ls | wc; git push origin`:         policy.Deny,
	`ls "$(rm x)" > y`:                 policy.Deny,
	`A=$(rm x)`:                        policy.Deny,
	`f() { rm x; }`:                    policy.Deny,
	`env A=1 nice -n 5 rm x`:           policy.Deny,
	`bash -ec 'ls; eval git push'`:     policy.Deny,
	"rm x\n(":                          policy.Deny,
	"wc <<E\n$(rm x)\nE":               policy.Deny,
	`ls | xargs -n1 sh -c 'rm "$0"' x`: policy.Deny,
}

func testPolicy(t testing.TB) commandPolicy {
	s, err := newCommandPolicy([]string{"ls", " wc\r\n", "go test", "git"}, []string{"rm", "git  push"})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCommandPolicy(t *testing.T) {
	s := testPolicy(t)
	for line, want := range policyCases {
		verdict, decided := s.judge(line)
		if decided != (want != ask) || decided && (verdict.Mode != want || !strings.Contains(verdict.Rule, "sandbox.commands")) {
			t.Errorf("%q: got %+v, decided %v; want %v", line, verdict, decided, want)
		}
	}
}

func TestCommandPolicyRejectsEntriesThatAreNotWords(t *testing.T) {
	for _, entry := range []string{"", " ", "git *", "ls | wc", "$EDITOR", "ls > x", `"ls`} {
		if _, err := newCommandPolicy(nil, []string{entry}); err == nil || !strings.Contains(err.Error(), "sandbox.commands.deny") {
			t.Errorf("%q: got %v", entry, err)
		}
	}
}

// FuzzCommandPolicy checks allowed lines against bash itself, in a restricted shell
// with no programs, where the one allowed command does nothing.
func FuzzCommandPolicy(f *testing.F) {
	for line := range policyCases {
		f.Add(line)
	}
	bash, _ := exec.LookPath("bash")
	s, _ := newCommandPolicy([]string{"ls"}, []string{"rm"})
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, line string) {
		if verdict, decided := s.judge(line); !decided || verdict.Mode != policy.Allow {
			return
		}
		if verdict, _ := s.judge("rm x\n" + line); verdict.Mode != policy.Deny {
			t.Errorf("%q hides a denied command before it", line)
		}
		if bash == "" {
			return
		}
		const prelude = `PATH=/nowhere; ls() { :; }; command_not_found_handle() { echo "ran $1" >&2; }; set -fr` + "\n"
		cmd := exec.CommandContext(t.Context(), bash, "-c", prelude+line)
		cmd.Dir, cmd.Env = dir, []string{}
		if said, _ := cmd.CombinedOutput(); strings.HasPrefix(string(said), "ran ") || strings.Contains(string(said), "\nran ") {
			t.Errorf("%q was allowed, and bash %s", line, said)
		}
	})
}

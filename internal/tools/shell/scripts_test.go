package shell

import (
	"strings"
	"testing"
)

func TestScriptsFindsWhatAHookRuns(t *testing.T) {
	for line, want := range map[string]string{
		`"$CLAUDE_PROJECT_DIR"/.claude/hooks/a.sh --flag data/b`: "/ws/.claude/hooks/a.sh",
		`python3.12 -u guard.py out.py`:                          "/ws/guard.py",
		`/usr/bin/env A=b uv run ${PADDOCK_PROJECT_DIR}/a.py`:    "/ws/a.py",
		`cd tools && bash -e check && . ./lib`:                   "/ws/tools/check /ws/tools/lib",
		`sh -c 'node "a b.js"'`:                                  "/ws/a b.js",
		`$(git rev-parse --show-toplevel)/bin/lint <(cat a)`:     "/ws/bin/lint",
		`jq -r .tool_input.file_path | xargs npx prettier src/`:  "",
		`gofmt -w main.go; tee -a logs/a.sh; python -m pytest a`: "",
		`if (`: "",
	} {
		if got := strings.Join(Scripts(line, "/ws"), " "); got != want {
			t.Errorf("%s runs %q, want %q", line, got, want)
		}
	}
}

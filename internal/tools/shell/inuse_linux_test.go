package shell

import (
	"bufio"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func TestADatabaseThatTheHostHasOpenLosesNothing(t *testing.T) {
	dir := t.TempDir()
	host := exec.CommandContext(t.Context(), testenv.Program(t, "sqlite3"), dir+"/app.db")
	stdin, err := host.StdinPipe()
	must(t, err)
	stdout, err := host.StdoutPipe()
	must(t, errors.Join(err, host.Start()))
	fmt.Fprintln(stdin, "pragma journal_mode=wal; create table t(n); insert into t values(1); select 'ready';")
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if lines.Text() == "ready" {
			break
		}
	}

	// The rule holds the set, so that the test can see what applying it says.
	b := open(t, project(dir, rule(policy.Interrupt, policy.Write, "/ws/**")), sandbox.Config{})
	o := b.try("sqlite3 /ws/app.db 'select count(*) from t'")
	err = b.Apply(t.Context(), o.staged.Set, true, gatetest.Journal{})
	if inUse, ok := errors.AsType[*gate.InUseError](err); !ok || !strings.HasPrefix(inUse.Path, "/ws/app.db") || !strings.Contains(err.Error(), "sqlite3") {
		t.Errorf("got %v after\n%s", err, o.text)
	}

	fmt.Fprintln(stdin, "insert into t values(2);")
	must(t, errors.Join(stdin.Close(), host.Wait()))
	if rows := shell(t, dir, "sqlite3 app.db 'select count(*) from t'"); strings.TrimSpace(rows) != "2" {
		t.Errorf("the table has %q rows", rows)
	}
}

func BenchmarkDeepFolders(b *testing.B) {
	for name, line := range map[string]string{
		"flat 1400": "mkdir $(seq 1400)", "deep 700": "mkdir -p " + strings.Repeat("d/", 700), "deep 1400": "mkdir -p " + strings.Repeat("d/", 1400),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				open(b, project(b.TempDir()), sandbox.Config{}).ok("cd /ws && " + line)
			}
		})
	}
}

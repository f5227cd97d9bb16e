package seatbelt

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/executortest"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/testenv"
)

// standIn takes the arguments of sandbox-exec and confines nothing. As on a Mac,
// which has no such program, setsid starts no session.
const standIn = `while test "$1" != --; do case $1 in -p | -D) shift 2 ;; *) exit 64 ;; esac; done
shift
setsid() { "$@"; }
export -f setsid
exec "$@"`

func newStandIn(t *testing.T) *Executor {
	program := filepath.Join(t.TempDir(), "sandbox-exec")
	must(t, os.WriteFile(program, []byte("#!"+testenv.Program(t, "bash")+"\n"+standIn), 0o755))
	return &Executor{host: plan.NewHost(nil), program: program, list: listProcesses}
}

func listProcesses() (living []process, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := describe(id); ok {
				living = append(living, p)
			}
		}
	}
	return living, err
}

func describe(id int) (_ process, living bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 || fields[0] == "Z" || fields[0] == "X" {
		return process{}, false
	}
	parent, _ := strconv.Atoi(fields[1])
	started, _ := strconv.ParseInt(fields[19], 10, 64)
	return process{id, parent, started}, true
}

func TestBehaviourWithAStandIn(t *testing.T) {
	testenv.SkipIfShort(t, "starts a hundred commands")
	executortest.RunUnconfined(t, newStandIn(t))
}

func TestTheSelfTestRejectsAStandIn(t *testing.T) {
	if err := executor.SelfTest(t.Context(), newStandIn(t), t.TempDir(), "/usr/bin:/bin"); err == nil || !strings.Contains(err.Error(), "outside") {
		t.Errorf("got %v", err)
	}
}

func open(t *testing.T, e *Executor, processes int) executor.Sandbox {
	sb, err := e.Open(t.Context(), executor.Layout{}, executor.Limits{Processes: processes})
	must(t, err)
	t.Cleanup(sb.Close)
	return sb
}

// start starts a script, and returns the process id that it prints first.
func start(ctx context.Context, t *testing.T, sb executor.Sandbox, script string) (int, executor.Wait) {
	output, stdout := io.Pipe()
	wait, err := sb.Start(ctx, executor.Command{Argv: []string{"bash", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Stdout: stdout})
	must(t, err)
	line, _ := bufio.NewReader(output).ReadString('\n')
	output.Close()
	id, err := strconv.Atoi(strings.TrimSpace(line))
	must(t, err)
	return id, wait
}

func TestProcessesThatLeaveTheGroupAreEnded(t *testing.T) {
	sb := open(t, newStandIn(t), 100)
	for name, script := range map[string]string{
		"another group":   "set -m; (sleep 600 & echo $!); sleep 600",
		"another session": `command setsid sh -c 'sleep 600 & echo $!; wait' & wait`,
	} {
		ctx, stop := context.WithCancel(t.Context())
		id, wait := start(ctx, t, sb, script)
		stop()
		code, err := wait()
		if _, living := describe(id); living || code != executor.ExitKilled || !errors.Is(err, context.Canceled) {
			t.Errorf("%s: still running: %v, after exit code %d, %v", name, living, code, err)
		}
	}
}

func TestAFamilyRemembersOrphansAndForgetsReusedIDs(t *testing.T) {
	const first = 1 << 30 // no real process has such an id
	table := []process{{first + 1, first, 2}, {first, 1, 1}, {first + 2, first + 1, 3}, {first + 3, 1, 4}}
	f := &family{leader: first, members: map[int]int64{first: 1}, list: func() ([]process, error) { return table, nil }}
	if must(t, f.update()); len(f.members) != 3 {
		t.Errorf("the members are %v", f.members)
	}
	table = []process{{first + 1, 1, 9}, {first + 2, 1, 3}, {first + 3, 1, 4}}
	if must(t, f.update()); len(f.members) != 1 || f.members[first+2] != 3 {
		t.Errorf("the members are %v", f.members)
	}
}

func TestTheProcessLimit(t *testing.T) {
	id, wait := start(t.Context(), t, open(t, newStandIn(t), 5), "echo $$; for i in 1 2 3 4 5 6; do sleep 600 & done; wait")
	_, err := wait()
	if _, living := describe(id); living || err == nil || !strings.Contains(err.Error(), "limit of 5 processes") {
		t.Errorf("still running: %v, after %v", living, err)
	}
}

func TestACommandEndsIfItsProcessesCannotBeListed(t *testing.T) {
	e, broken := newStandIn(t), errors.New("broken")
	e.list = func() ([]process, error) { return nil, broken }
	wait, err := open(t, e, 5).Start(t.Context(), executor.Command{Argv: []string{"/bin/sleep", "600"}})
	must(t, err)
	if code, err := wait(); code != executor.ExitKilled || !errors.Is(err, broken) {
		t.Errorf("got exit code %d, %v", code, err)
	}
}

func TestAnEmptyEnvironmentStaysEmpty(t *testing.T) {
	t.Setenv("PLANTED", "secret")
	var output strings.Builder
	wait, err := open(t, newStandIn(t), 5).Start(t.Context(), executor.Command{Argv: []string{"/usr/bin/env"}, Stdout: &output})
	must(t, err)
	if code, err := wait(); code != 0 || err != nil || strings.Contains(output.String(), "secret") {
		t.Errorf("got exit code %d, %v, and %s", code, err, &output)
	}
}

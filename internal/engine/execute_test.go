package engine_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func TestHeldWritesAreAppliedAfterARestartWithoutRerunning(t *testing.T) {
	_, mounts := disk(t, map[string]string{".env": "MARK"})
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Sandbox: needSandbox(t), Store: openSQLite(t, filepath.Join(t.TempDir(), "db")), InterruptOn: map[string]paddock.Review{"execute": {}},
		Permissions: append([]policy.Rule{rule(policy.Read|policy.Write, policy.Deny, "/**/.env")}, reportsNeedApproval...),
		Model:       script.New(calls(execute("cat .env; mkdir reports; date +%N | tee reports/a free; echo x >reports/.env; exit 7")), done),
	})
	f.prompt("go", paddock.Interrupted)
	held := f.answer(paddock.Interrupted, approve).Interrupt.Actions[0]
	f.wantFile("/ws/free", absent)

	// Without a shell, the files can come only from the held change set.
	f.cfg.Sandbox = nil
	f.answer(paddock.Finished, approve)
	result := f.results()[0]
	if !held.Held || f.file("/ws/free") == absent || !strings.HasSuffix(result+"\n", f.file("/ws/reports/a")) || strings.Contains(result, "MARK") || !strings.Contains(result, "/ws/reports/.env, by rule 1") {
		t.Errorf("held %+v; the result is %q", held, result)
	}
	records := f.audit()
	if last := records[len(records)-1]; last.ExitCode == nil || *last.ExitCode != 7 || last.Changes.ID != held.Changes.ID || last.DurationMS <= 0 || !strings.Contains(string(last.Args), "cat .env") {
		t.Errorf("the audit line is %+v", last)
	}
	if tier := records[2].Sandbox; tier == "" || records[len(records)-1].Sandbox != tier {
		t.Errorf("the records do not name the tier that the command ran under: %+v", records)
	}
}

func TestListedCommandsSkipThePromptOrAreDenied(t *testing.T) {
	_, mounts := disk(t, nil)
	box := needSandbox(t)
	box.AllowCommands, box.DenyCommands = []string{"ls", "wc"}, []string{"curl"}
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Sandbox: box, InterruptOn: map[string]paddock.Review{"execute": {}},
		Model: script.New(calls(execute("ls | wc -l")), calls(execute("ls; curl --version")), calls(execute("ls && touch x")), done),
	})
	f.prompt("go", paddock.Interrupted)
	f.wantAudit("call execute allow", "call execute deny", "pause execute interrupt")
}

func TestAnUnconfinedShellAsksEveryTime(t *testing.T) {
	_, mounts := disk(t, nil)
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Sandbox: &sandbox.Config{Unconfined: true, Workdir: "/ws"}, Model: script.New(calls(execute("echo hi")), done),
	})
	if action := f.prompt("go", paddock.Interrupted).Interrupt.Actions[0]; action.Grant != "" || !strings.Contains(action.Description, "unconfined") {
		t.Errorf("got %+v", action)
	}
}

func TestACommandThatKeepsFailingEndsTheRun(t *testing.T) {
	_, mounts := disk(t, nil)
	fail := calls(execute("false"))
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Sandbox: needSandbox(t), Limits: paddock.Limits{Repeats: 2},
		Model: script.New(fail, calls(write("/ws/fix", "x")), fail, fail, done),
	})
	f.prompt("go", paddock.Failed)
	f.wantResults("code 1", "Wrote", "code 1", "code 1")
}

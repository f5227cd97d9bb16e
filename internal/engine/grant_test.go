package engine_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage/archive"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
)

func (f *fixture) grant(call script.Call) {
	f.Helper()
	f.cfg.Model = script.New(calls(call), done)
	f.prompt("go", paddock.Interrupted)
	f.answer(paddock.Finished, paddock.Decision{Type: paddock.Approve, Remember: true})
}

func (f *fixture) wantGrants(n int) {
	f.Helper()
	if grants := f.thread().Grants; len(grants) != n {
		f.Fatalf("the grants are %+v, want %d", grants, n)
	}
}

func TestAGrantIsBoundToItsFile(t *testing.T) {
	dir, mounts := disk(t, map[string]string{"reports/a": "old", "reports/b": "old"})
	check(t, os.Symlink("reports/a", filepath.Join(dir, "link")))
	f := newFixture(t, paddock.Config{Mounts: mounts, Permissions: reportsNeedApproval})
	f.grant(write("/ws/link", "1"))

	f.cfg.Permissions = []policy.Rule{rule(policy.Read, policy.Deny, "/**/.env"), rule(policy.Write, policy.Interrupt, "/ws/**")}
	f.do(write("/ws/reports/a", "2"), "Wrote")
	f.wantGrants(1)

	denied := *f
	denied.cfg.Permissions = []policy.Rule{rule(policy.Write, policy.Deny, "/ws/reports/**")}
	denied.wantGrants(0)

	check(t, os.Remove(filepath.Join(dir, "reports/a")))
	f.wantGrants(1)
	check(t, os.Symlink("b", filepath.Join(dir, "reports/a")))
	f.wantGrants(0)
	f.prompt("again", paddock.Interrupted)
}

func TestAGrantCoversTheHostPathOfItsFile(t *testing.T) {
	testenv.SkipIfShort(t, "probes the sandbox")
	dir, mounts := disk(t, map[string]string{"reports/a": "old"})
	f := newFixture(t, paddock.Config{Mounts: mounts, Permissions: reportsNeedApproval, Sandbox: needSandbox(t)})
	f.grant(write(filepath.Join(dir, "reports/a"), "1"))
	f.do(write("/ws/reports/a", "2"), "Wrote")
	f.do(write(filepath.Join(dir, "reports/a"), "3"), "Wrote")
	f.wantFile("/ws/reports/a", "3")
}

func TestAWithdrawnCommandIsReportedAsHavingRun(t *testing.T) {
	testenv.SkipIfShort(t, "runs a command")
	_, mounts := disk(t, map[string]string{"reports/a": "old"})
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Permissions: reportsNeedApproval, Sandbox: needSandbox(t), Model: script.New(calls(execute("echo new > reports/a; echo SENT; exit 3")), done),
	})
	f.prompt("go", paddock.Interrupted)
	f.cfg.Model = script.New(done)
	f.prompt("never mind", paddock.Finished)
	f.wantResults("!This call ran")
	records := f.audit()
	if last := records[len(records)-1]; last.ExitCode == nil || *last.ExitCode != 3 || !strings.Contains(f.results()[0], "SENT") {
		t.Errorf("the record is %+v, and the result %q", last, f.results())
	}
	f.wantFile("/ws/reports/a", "old")
}

// The fixture is the first release's export of a thread in which a person granted
// write_file on /ws/reports/a, under "rule 1 (interrupt write /ws/reports/**)".
func TestAGrantOfTheFirstReleaseStillCoversItsFile(t *testing.T) {
	_, mounts := disk(t, map[string]string{"reports/a": "one"})
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Model: script.New(done),
		Permissions: append([]policy.Rule{rule(policy.Read, policy.Deny, "/**/.env")}, reportsNeedApproval...),
	})
	export, err := os.ReadFile("testdata/old-grant.zip")
	check(t, err)
	_, err = archive.Import(t.Context(), handle.DB(f.cfg.Store), bytes.NewReader(export), int64(len(export)))
	check(t, err)
	f.wantGrants(1)
	f.do(write("/ws/reports/a", "two"), "Wrote")
	f.wantFile("/ws/reports/a", "two")

	f.cfg.Model = script.New(calls(write("/ws/reports/b", "two")), done)
	f.prompt("go", paddock.Interrupted)
	check(t, f.agent().Revoke(t.Context(), threadID, f.thread().Grants[0].ID, ""))
	f.cfg.Model = script.New(calls(write("/ws/reports/a", "three")), done)
	f.prompt("go", paddock.Interrupted)
}

package paddock_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
)

func TestTheStrictestLayerDecides(t *testing.T) {
	const both = policy.Read | policy.Write
	secrets := filepath.Join(t.TempDir(), "secrets")
	check(t, os.Mkdir(secrets, 0o755))
	agent, err := paddock.New(paddock.Config{
		Model:  script.Choose(),
		Mounts: []backend.Mount{{Path: "/x", Backend: backend.Disk(secrets)}},
		Memory: []string{"/elsewhere/AGENTS.md"},
		Permissions: []policy.Rule{
			{Ops: both, Paths: []string{"/w/own"}, Mode: policy.Deny},
			{Ops: both, Paths: []string{"/**"}},
		},
		Layers: []paddock.Layer{
			{Name: "company", Permissions: []policy.Rule{
				{Ops: policy.Read, Paths: []string{"/**/README"}},
				{Ops: both, Paths: []string{"/**/secrets/**"}, Mode: policy.Deny},
				{Ops: policy.Write, Paths: []string{"/**/deploy/**"}, Mode: policy.Interrupt},
			}},
			{Name: "mine", Permissions: []policy.Rule{
				{Ops: both, Paths: []string{"/w/**", "/x/**"}},
				{Ops: both, Paths: []string{"/**"}, Mode: policy.Deny},
			}},
		},
	})
	check(t, err)
	files, err := agent.Workspace(t.Context(), "", "")
	check(t, err)
	defer files.Close()
	for _, want := range []policy.Verdict{
		{Op: policy.Read, Path: "/w/a", Rule: "rule 2 (allow read, write /**)"},
		{Op: policy.Read, Path: "/w/own", Mode: policy.Deny, Rule: "rule 1 (deny read, write /w/own)"},
		{Op: policy.Read, Path: "/w/secrets/key", Mode: policy.Deny, Rule: "rule 2 of company (deny read, write /**/secrets/**)"},
		{Op: policy.Write, Path: "/w/deploy/a", Mode: policy.Interrupt, Rule: "rule 3 of company (interrupt write /**/deploy/**)"},
		{Op: policy.Read, Path: "/x/key", Mode: policy.Deny, Rule: "rule 2 of company (deny read, write /**/secrets/**), by the path on the host"},
		{Op: policy.Read, Path: "/x/README", Rule: "rule 2 (allow read, write /**)"},
		{Op: policy.Read, Path: "/elsewhere/AGENTS.md", Mode: policy.Deny, Rule: "rule 2 of mine (deny read, write /**)"},
	} {
		got, err := files.Explain(t.Context(), want.Op, want.Path)
		if err != nil || got.Mode != want.Mode || got.Rule != want.Rule {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestAGrantDoesNotOutlastALayerThatForbidsApproving(t *testing.T) {
	write := script.Step{Calls: []script.Call{{Name: "write_file", Args: map[string]any{"file_path": "/a", "content": "a"}}}}
	cfg := paddock.Config{
		Model: script.Choose(script.Script{Steps: []script.Step{write, {Text: "Done."}, write, {Text: "Done."}}}),
		Store: store.Memory(), InterruptOn: map[string]paddock.Review{"write_file": {}},
	}
	finish := func(run *paddock.Run, err error) paddock.Result {
		t.Helper()
		check(t, err)
		result, err := run.Wait()
		check(t, err)
		return result
	}
	before, err := paddock.New(cfg)
	check(t, err)
	pending := finish(before.Start(t.Context(), paddock.Request{Thread: "t", Prompt: "Write."})).Interrupt
	finish(before.Resume(t.Context(), paddock.Answer{Thread: "t", Interrupt: pending.ID, Decisions: []paddock.Decision{{Type: paddock.Approve, Remember: true}}}))

	onlyReject := []paddock.DecisionType{paddock.Reject}
	cfg.InterruptOn = nil
	cfg.Layers = []paddock.Layer{{Name: "company", InterruptOn: map[string]paddock.Review{"write_file": {Decisions: onlyReject}, "crm_delete": {}}}}
	after, err := paddock.New(cfg)
	check(t, err)
	pending = finish(after.Start(t.Context(), paddock.Request{Thread: "t", Prompt: "Again."})).Interrupt
	if pending == nil {
		t.Fatal("the call ran without approval")
	}
	if action := pending.Actions[0]; action.Verdict.Rule != "interrupt_on: write_file in company" || !slices.Equal(action.Allowed, onlyReject) {
		t.Errorf("got %+v", action)
	}
}

func TestEachLayerNeedsItsOwnApprovers(t *testing.T) {
	deploy := filepath.Join(t.TempDir(), "deploy")
	check(t, os.Mkdir(deploy, 0o755))
	layer := func(name, pattern string) paddock.Layer {
		return paddock.Layer{Name: name, Permissions: []policy.Rule{
			{Ops: policy.Write, Paths: []string{pattern}, Mode: policy.Interrupt, Approvers: &policy.Approvers{Users: []string{name}}},
		}}
	}
	write := script.Step{Calls: []script.Call{{Name: "write_file", Args: map[string]any{"file_path": "/x/a", "content": "a"}}}}
	agent, err := paddock.New(paddock.Config{
		Model:  script.Choose(script.Script{Steps: []script.Step{write, {Text: "Done."}}}),
		Mounts: []backend.Mount{{Path: "/x", Backend: backend.Disk(deploy)}},
		Layers: []paddock.Layer{layer("first", "/**/deploy/**"), layer("second", "/x/a")},
	})
	check(t, err)
	run, err := agent.Start(t.Context(), paddock.Request{Thread: "t", User: "requester", Prompt: "Write."})
	for _, user := range []string{"second", "first"} {
		check(t, err)
		result, waitErr := run.Wait()
		if waitErr != nil || result.Interrupt == nil {
			t.Fatalf("the call does not wait for %s: %+v, %v", user, result, waitErr)
		}
		run, err = agent.Resume(t.Context(), paddock.Answer{Thread: "t", User: user, Interrupt: result.Interrupt.ID, Decisions: []paddock.Decision{{Type: paddock.Approve}}})
	}
	check(t, err)
	_, err = run.Wait()
	check(t, err)
	_, err = os.Stat(filepath.Join(deploy, "a"))
	check(t, err)
}

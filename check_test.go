package paddock_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
)

func TestCheckFindsRulesThatMissTheirMount(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, fstest.MapFS{"private/a": {}, "payroll/a": {}, "docs/a": {}}))
	mounts := []backend.Mount{{Path: "/ws", Backend: backend.Disk(dir)}}
	host, err := filepath.EvalSymlinks(dir)
	check(t, err)
	host = filepath.ToSlash(host[len(filepath.VolumeName(host)):])
	agent, err := paddock.New(paddock.Config{Model: script.New(), Mounts: mounts, Permissions: []policy.Rule{
		{Ops: policy.Read, Mode: policy.Deny, Paths: []string{"/private/**", host + "/payroll/*.csv"}},
		{Ops: policy.Write, Mode: policy.Interrupt, Paths: []string{"/reports/**", "/docs/**", "/ws/docs/**", "/**/*.md"}},
	}})
	check(t, err)
	findings, err := agent.Check(t.Context())
	check(t, err)
	var missed []string
	for _, finding := range findings {
		if finding.Code == "outside-mounts" {
			missed = append(missed, finding.Path)
		}
	}
	want := []string{"/ws/private", "/ws/payroll"}
	if filepath.VolumeName(dir) != "" { // no pattern can name a drive
		want = want[:1]
	}
	if !slices.Equal(missed, want) {
		t.Errorf("got %+v", findings)
	}
}

func TestCheckFindsASubagentsShadowedRule(t *testing.T) {
	agent, err := paddock.New(paddock.Config{Model: script.New(), Subagents: []paddock.Subagent{{Name: "scout", Description: "Looks.", Permissions: []policy.Rule{
		{Ops: policy.Read, Mode: policy.Allow, Paths: []string{"/src/**"}},
		{Ops: policy.Read, Mode: policy.Deny, Paths: []string{"/src/keys/**"}},
	}}}})
	check(t, err)
	findings, err := agent.Check(t.Context())
	check(t, err)
	if !slices.ContainsFunc(findings, func(f paddock.Finding) bool { return f.Code == "shadowed" && f.Subagent == "scout" && f.Rule == 2 }) {
		t.Errorf("got %+v", findings)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

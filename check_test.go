package paddock_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
)

func TestCheckFindsRulesThatMissTheirMount(t *testing.T) {
	dir, mounts := disk(t, map[string]string{"private/a": "", "payroll/a": "", "docs/a": ""})
	host, err := filepath.EvalSymlinks(dir)
	check(t, err)
	host = filepath.ToSlash(host[len(filepath.VolumeName(host)):])
	r := newRig(t, paddock.Config{Model: script.New(), Mounts: mounts, Permissions: []policy.Rule{
		rule(policy.Read, policy.Deny, "/private/**", host+"/payroll/*.csv"),
		rule(policy.Write, policy.Interrupt, "/reports/**", "/docs/**", "/ws/docs/**", "/**/*.md"),
	}})
	findings, err := r.agent().Check(t.Context())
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

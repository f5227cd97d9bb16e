package rules

import (
	"slices"
	"testing"

	"github.com/paddock/paddock/policy"
)

func TestPruneAndEnforces(t *testing.T) {
	const both = policy.Read | policy.Write
	list := []policy.Rule{
		{Ops: policy.Read, Paths: []string{"/w/data/open.csv"}},
		{Ops: both, Paths: []string{"/w/data", "/w/**/*.key"}, Mode: policy.Deny},
		{Ops: policy.Write, Paths: []string{"/w/data/a", "/w/docs/**"}, Mode: policy.Interrupt},
	}
	if pruned, err := Prune(list); err != nil || !slices.Equal(pruned[2].Paths, []string{"/w/docs/**"}) || len(pruned[1].Paths) != 2 {
		t.Errorf("got %v, %v", pruned, err)
	}
	comparer, err := NewComparer(list)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		ops  policy.Op
		path string
		mode policy.Mode
		want bool
	}{
		{both, "/w/a/*.key", policy.Deny, true},
		{policy.Write, "/w/data/**", policy.Interrupt, true},
		{both, "/w/data/**", policy.Deny, false},
		{both, "/w/data", policy.Deny, false}, // the same pattern, after an exception
		{policy.Write, "/w/docs/**", policy.Interrupt, true},
		{both, "/w/docs/**", policy.Interrupt, false},
		{policy.Write, "/w/docs/**", policy.Deny, false},
		{policy.Write, "/w/docs/a", policy.Deny, false},
		{policy.Write, "/w/**/docs", policy.Interrupt, false},
	} {
		if got := comparer.Enforces(policy.Rule{Ops: c.ops, Paths: []string{c.path}, Mode: c.mode}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

package rules

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/policy"
)

func TestShadowAdviceNeverLoosens(t *testing.T) {
	for _, test := range []struct {
		first, later policy.Mode
		glob, want   string
	}{
		{policy.Interrupt, policy.Allow, "/w/**", "remove /w/a from rule 2"},
		{policy.Interrupt, policy.Allow, "/**", "remove /w/a from rule 2"},
		{policy.Deny, policy.Interrupt, "/w/**", "remove /w/a from rule 2"},
		{policy.Allow, policy.Interrupt, "/w/**", "move rule 2 above rule 1"},
		{policy.Deny, policy.Allow, "/**", "move rule 2 above rule 1"},
	} {
		var advice string
		for _, f := range Lint(LintInput{Rules: []policy.Rule{
			{Ops: policy.Write, Paths: []string{test.glob}, Mode: test.first}, {Ops: policy.Write, Paths: []string{"/w/a"}, Mode: test.later},
		}}) {
			if f.Code == "shadowed" {
				advice = f.Mend
			}
		}
		if !strings.HasPrefix(advice, test.want) {
			t.Errorf("%v %s before %v: the advice is %q", test.first, test.glob, test.later, advice)
		}
	}
}

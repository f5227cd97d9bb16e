package main

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/sandbox"
)

func TestDoctorLooksForGitWhereCommandsRun(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for want, tier := range map[string]executor.Description{
		"the image has no git": {Tier: sandbox.Container, ImageLacksGit: true},
		"install it":           {Tier: sandbox.Landlock},
		"":                     {Tier: sandbox.Container},
	} {
		if err := missingGit(tier, []string{"execute"}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

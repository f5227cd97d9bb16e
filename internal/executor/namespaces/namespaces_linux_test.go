package namespaces_test

import (
	"testing"

	"github.com/paddock/paddock/internal/executor/executortest"
	"github.com/paddock/paddock/internal/executor/isolation"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/testenv"
)

func TestConformance(t *testing.T) {
	for _, name := range []string{"namespaces", "bubblewrap"} {
		t.Run(name, func(t *testing.T) {
			if name == "bubblewrap" {
				testenv.SkipIfShort(t, "the second launcher repeats every test")
			}
			launcher, err := isolation.Choose(t.Context(), isolation.Options{Tier: isolation.Namespaces, Launcher: name}, plan.NewHost(nil))
			if err != nil {
				testenv.Missing(t, err.Error())
			}
			executortest.Run(t, launcher)
		})
	}
}

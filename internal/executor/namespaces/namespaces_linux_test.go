package namespaces

import (
	"testing"

	"github.com/paddock/paddock/internal/executor/executortest"
	"github.com/paddock/paddock/internal/testenv"
)

func TestConformance(t *testing.T) {
	for _, name := range []string{"namespaces", "bubblewrap"} {
		t.Run(name, func(t *testing.T) {
			if name == "bubblewrap" {
				testenv.SkipIfShort(t, "the second launcher repeats every test")
			}
			host := NewHost(nil)
			launcher, err := Find(t.Context(), name, host)
			if err != nil {
				testenv.Missing(t, err.Error())
			}
			executortest.Run(t, launcher, host.Shell())
		})
	}
}

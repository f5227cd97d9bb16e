package landlock

import (
	"testing"

	"github.com/paddock/paddock/internal/executor/executortest"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/testenv"
)

func TestConformance(t *testing.T) {
	e, err := New(plan.NewHost(nil))
	if err != nil {
		testenv.Missing(t, err.Error())
	}
	executortest.Run(t, e)
}

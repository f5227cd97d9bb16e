//go:build unix

package isolation

import (
	"context"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

// Probe describes the executor that [Choose] returns on this machine.
func Probe(ctx context.Context, o Options) (executor.Description, error) {
	e, err := Choose(ctx, o, plan.NewHost(nil))
	if err != nil {
		return executor.Description{}, err
	}
	return e.Describe(), nil
}

package isolation

import (
	"context"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/executor/seatbelt"
)

func nativeCandidates(_ Options, h *plan.Host) []candidate {
	return []candidate{{Seatbelt, "seatbelt (which has not been run on a Mac)", func(context.Context) (executor.Executor, error) { return seatbelt.New(h), nil }}}
}

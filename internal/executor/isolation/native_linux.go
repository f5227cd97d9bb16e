package isolation

import (
	"context"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/landlock"
	"github.com/paddock/paddock/internal/executor/namespaces"
	"github.com/paddock/paddock/internal/executor/plan"
)

func nativeCandidates(o Options, h *plan.Host) (list []candidate) {
	if o.Launcher != "bubblewrap" {
		list = append(list, candidate{Namespaces, "namespaces", func(context.Context) (executor.Executor, error) { return namespaces.New(h), nil }})
	}
	if o.Launcher != "namespaces" {
		list = append(list, candidate{Namespaces, "bubblewrap (0.9 or later is needed)", func(context.Context) (executor.Executor, error) { return namespaces.NewBubblewrap(h) }})
	}
	return append(list, candidate{Landlock, "landlock", func(context.Context) (executor.Executor, error) { return landlock.New(h) }})
}

package builtin

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/llm"
)

const scratchNote = "\n[This is a scratch file: a command made it, and it is not among the user's real files.]"

// seeingScratch lets a tool that only reads see what commands left in scratch space.
func seeingScratch[In any](run viewFunc[In]) viewFunc[In] {
	return func(ctx context.Context, view *gate.View, in In) ([]llm.Part, error) {
		defer view.ShowScratch()()
		return run(ctx, view, in)
	}
}

// refuseScratch returns an error if the reading tools show a scratch file at a
// path. Writes go to the real files, so changing it would change another file
// than the one that the model has read.
func refuseScratch(ctx context.Context, view *gate.View, path string, followLast bool) error {
	view = view.Untracked()
	defer view.ShowScratch()()
	if !view.IsScratch(ctx, path, followLast) {
		return nil
	}
	return fmt.Errorf("%s is in scratch space, which only commands can change, so nothing was changed: use execute, or change the source that it is built from", printable(path))
}

package engine

import (
	"context"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/workspace"
)

// Undo reverts the writes of the latest turn that has any, tells the model, and
// returns the change set that it applied.
func (a *Agent) Undo(ctx context.Context, threadID, user string) (inverse workspace.ChangeSet, err error) {
	err = a.edit(ctx, threadID, func(r *Run) error {
		if err := r.checkSameAgent(); err != nil {
			return err
		}
		began := time.Now()
		prompt, written, err := r.lastWrites(ctx)
		if err != nil {
			return err
		}
		if inverse, err = gate.Invert(ctx, r.log, written); err != nil {
			return err
		}
		record := manualRecord("undo", user, inverse.ID, argsOf("paths", PreviewPaths(&inverse)))
		note := noteEntry("A person undid the file changes of one of your turns. These are back as they were before it: " + listChanges(inverse))
		return refuse(record, applySet(ctx, r.files, inverse, true, &journal{
			log: r.log, origin: thread.Entry{Undoes: prompt}, message: note, record: record, began: began,
		}))
	})
	if err != nil {
		return workspace.ChangeSet{}, err
	}
	return inverse, nil
}

// lastWrites returns the latest prompt whose writes have a net effect, and that
// effect.
func (s *session) lastWrites(ctx context.Context) (prompt int, net workspace.ChangeSet, err error) {
	byPrompt := map[int][]workspace.ChangeSet{}
	var prompts []int
	s.log.Read(func(state *thread.State) {
		for _, write := range state.Writes {
			if write.Prompt > 0 {
				byPrompt[write.Prompt], prompts = append(byPrompt[write.Prompt], write.Set), append(prompts, write.Prompt)
			}
		}
	})
	for _, prompt := range slices.Backward(slices.Compact(prompts)) {
		if net, err := gate.Compose(ctx, s.log, byPrompt[prompt]); err != nil || !net.Empty() {
			return prompt, net, err
		}
	}
	return 0, net, ErrNothingToUndo
}

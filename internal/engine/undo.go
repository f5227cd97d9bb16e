package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/workspace"
)

// A Reversal is the result of an undo or a redo. Its fields are documented on
// paddock.Reversal.
type Reversal struct {
	Turn     int
	Changes  workspace.ChangeSet
	Warnings []string
}

// Undo reverts the writes of the turn with a number, or for zero of the latest
// turn that has any, and tells the model.
func (a *Agent) Undo(ctx context.Context, threadID, user string, prompt int) (Reversal, error) {
	isRetry := func(state *thread.State) bool {
		return state.Unreported.Undoes > 0 && (prompt == 0 || prompt == state.Unreported.Undoes)
	}
	return a.reverse(ctx, threadID, user, isRetry, func(s *session) (thread.Write, error) {
		if prompt == 0 {
			return s.planLatestUndo(ctx)
		}
		turns := readState(s.log, func(state *thread.State) []int64 { return state.Turns })
		if prompt < 0 || prompt > len(turns) {
			return thread.Write{}, Errorf(ErrInvalid, "thread %q has no turn %d: turns count from 1, and it has %d", threadID, prompt, len(turns))
		}
		undo, _, err := s.planUndo(ctx, prompt, turns[prompt-1])
		return undo, err
	})
}

// Redo takes back the latest undo that has not been taken back, and tells the model.
func (a *Agent) Redo(ctx context.Context, threadID, user string) (Reversal, error) {
	isRetry := func(state *thread.State) bool { return state.Unreported.Redoes > 0 }
	return a.reverse(ctx, threadID, user, isRetry, func(s *session) (thread.Write, error) {
		return s.planRedo(ctx, func(thread.Write) bool { return true })
	})
}

// ReverseStep undoes or redoes the turn of a step in the thread's timeline. Unlike a
// turn's number, a step's id cannot come to mean other writes than its reader saw.
func (a *Agent) ReverseStep(ctx context.Context, threadID, user, id string, redo bool) (Reversal, error) {
	isRetry := func(state *thread.State) bool {
		last := state.LastWriteOf(id)
		return last != nil && last.Turn == state.Unreported.Turn && redo == (state.Unreported.Redoes > 0)
	}
	return a.reverse(ctx, threadID, user, isRetry, func(s *session) (thread.Write, error) {
		last := readState(s.log, func(state *thread.State) *thread.Write { return state.LastWriteOf(id) })
		switch {
		case last == nil:
			return thread.Write{}, Errorf(ErrNotFound, "that turn has written more, or has been rewound, since it was listed: look at the timeline again")
		case redo:
			return s.planRedo(ctx, func(undo thread.Write) bool { return undo.Turn == last.Turn })
		}
		undo, _, err := s.planUndo(ctx, last.Prompt, last.Turn)
		return undo, err
	})
}

// planRedo returns the redo of the latest wanted undo.
func (s *session) planRedo(ctx context.Context, wanted func(undo thread.Write) bool) (redo thread.Write, err error) {
	for _, undo := range slices.Backward(readState(s.log, func(state *thread.State) []thread.Write { return state.Undos })) {
		if wanted(undo) {
			redo.Redoes, redo.Turn = undo.Undoes, undo.Turn
			redo.Set, err = gate.Invert(ctx, s.log, undo.Set)
			return redo, err
		}
	}
	return redo, ErrNothingToRedo
}

// reverse applies the write that plan returns. If the last attempt at the same
// thing was cut off, and has since been settled, reverse only reports that one.
func (a *Agent) reverse(ctx context.Context, threadID, user string, isRetry func(*thread.State) bool, plan func(*session) (thread.Write, error)) (result Reversal, err error) {
	err = a.edit(ctx, threadID, func(r *Run) (err error) {
		if err := r.checkSameAgent(); err != nil {
			return err
		}
		began := time.Now()
		var write thread.Write
		if readState(r.log, func(state *thread.State) bool { return state.Unreported != nil && isRetry(state) }) {
			write = readState(r.log, func(state *thread.State) thread.Write { return *state.Unreported })
		} else if write, err = plan(r.session); err != nil {
			return err
		} else if write.Set, err = r.applyReversal(write, user, began); err != nil {
			return err
		}
		result = Reversal{cmp.Or(write.Undoes, write.Redoes), write.Set, slices.Concat(r.takeWarnings(), write.Warnings)}
		return nil
	})
	if err != nil {
		return Reversal{}, err
	}
	return result, nil
}

// applyReversal returns the part of the write's set that was applied.
func (r *Run) applyReversal(write thread.Write, user string, began time.Time) (workspace.ChangeSet, error) {
	set := write.Set
	record := manualRecord(actionOf(write.Reversal), user, set.ID, argsOf("paths", PreviewPaths(&set)))
	record.Detail = strings.Join(write.Warnings, " ")
	j := &journal{log: r.log, origin: thread.Entry{Reversal: write.Reversal}, record: record, began: began}
	if set.Empty() {
		// Record that the turn is dealt with, so that the next undo goes further back.
		if readState(r.log, func(state *thread.State) bool { return len(undoableSets(state.Writes, write.Turn)) > 0 }) {
			return set, j.Applied(r.ctx, set, nil)
		}
		return set, nil
	}
	if err := refuseRequired(r.files.SetRequirements(r.ctx, set)); err != nil {
		return workspace.ChangeSet{}, refuse(record, err)
	}
	j.message = reversalNote(write.Reversal, set)
	err := applySet(r.ctx, r.files.Undoing(), set, true, j)
	return j.applied, refuse(record, r.explainConflict(write, err))
}

// reversalNote tells the model of an undo or a redo that applied a set.
func reversalNote(reversal thread.Reversal, set workspace.ChangeSet) *thread.Entry {
	text, outcome := "A person undid the file changes of one of your turns. ", "These are back as they were before it: "
	if reversal.Redoes > 0 {
		text, outcome = "A person brought back the file changes of a turn that they had undone. ", "These are as that turn left them: "
	}
	if set.Empty() {
		outcome = "That changed no file."
	}
	return noteEntry(strings.Join(append([]string{text + outcome + listChanges(set)}, reversal.Warnings...), "\n"))
}

// restate makes what the model and the audit log are told of an undo or a redo
// agree with the set that was applied, which may be less than was intended.
func (j *journal) restate(set workspace.ChangeSet) {
	if j.message != nil {
		j.message = reversalNote(thread.Reversal{Redoes: j.origin.Redoes, Warnings: slices.Concat(j.origin.Warnings, j.told)}, set)
	}
	j.record.Detail = strings.TrimSpace(strings.Join(append([]string{j.record.Detail}, j.told...), " "))
}

// actionOf names a person's write in the audit log.
func actionOf(reversal thread.Reversal) string {
	switch {
	case reversal.Undoes > 0:
		return "undo"
	case reversal.Redoes > 0:
		return "redo"
	}
	return "save"
}

// planLatestUndo returns the undo of the turn that most recently wrote, among
// those whose writes have a net effect.
func (s *session) planLatestUndo(ctx context.Context) (thread.Write, error) {
	tried := map[int64]bool{}
	for _, write := range slices.Backward(readState(s.log, func(state *thread.State) []thread.Write { return state.Writes })) {
		if !write.Undoable() || tried[write.Turn] {
			continue
		}
		tried[write.Turn] = true
		undo, hasEffect, err := s.planUndo(ctx, write.Prompt, write.Turn)
		if err != nil || hasEffect {
			undo.Warnings = append(undo.Warnings, s.skippedWarnings(write.Turn)...)
			return undo, err
		}
	}
	if warnings := s.skippedWarnings(0); len(warnings) > 0 {
		return thread.Write{}, fmt.Errorf("%w. %s", ErrNothingToUndo, warnings[len(warnings)-1])
	}
	return thread.Write{}, ErrNothingToUndo
}

// planUndo returns the undo of a turn, and whether the turn's writes have a net effect.
func (s *session) planUndo(ctx context.Context, prompt int, turn int64) (undo thread.Write, hasEffect bool, err error) {
	var sets []workspace.ChangeSet
	var untracked []string
	s.log.Read(func(state *thread.State) { sets, untracked = undoableSets(state.Writes, turn), state.Untracked[turn] })
	reversion, err := gate.Revert(ctx, s.log, sets)
	undo.Set, undo.Undoes, undo.Turn = reversion.Set, prompt, turn
	if shared := reversion.Shared; len(shared) > 0 {
		undo.Warnings = append(undo.Warnings, "Not fully undone: someone else changed these during the turn, so they are back to that person's version, "+
			"which may still hold the turn's earlier changes: "+listPaths(shared, len(shared)))
	}
	if repos := reversion.Repositories; len(repos) > 0 {
		undo.Warnings = append(undo.Warnings, "Not removed: the git repositories and objects that the turn made, since later work may need them: "+listPaths(repos, len(repos)))
	}
	if len(untracked) > 0 {
		undo.Warnings = append(undo.Warnings, untrackedWarning(prompt, untracked))
	}
	return undo, !reversion.Empty(), err
}

// skippedWarnings names the turns after the given one that an undo passes over,
// because all that they did is outside any change set.
func (s *session) skippedWarnings(after int64) (warnings []string) {
	s.log.Read(func(state *thread.State) {
		for i, turn := range state.Turns {
			tools := state.Untracked[turn]
			if turn > after && len(tools) > 0 && !slices.ContainsFunc(state.Writes, func(w thread.Write) bool { return w.Turn == turn }) {
				warnings = append(warnings, untrackedWarning(i+1, tools))
			}
		}
	})
	return warnings
}

func untrackedWarning(prompt int, tools []string) string {
	return fmt.Sprintf("Not undone: anything that these tools did in turn %d outside the sandbox and the file tools: %s", prompt, listPaths(tools, len(tools)))
}

func undoableSets(writes []thread.Write, turn int64) (sets []workspace.ChangeSet) {
	for _, write := range writes {
		if write.Undoable() && write.Turn == turn {
			sets = append(sets, write.Set)
		}
	}
	return sets
}

package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
)

// A session is a leased thread with its files open. Every run, update and undo
// happens in one.
type session struct {
	agent *Agent
	log   *thread.Log
	files *gate.Workspace
	// warnings holds what the person has yet to be told about settled change sets.
	warnings      []string
	settledOthers bool // some of the warnings are about other threads
}

// open leases a thread, after settling every change set that was left partly applied.
func (a *Agent) open(ctx context.Context, id string, openLog opener) (*session, error) {
	s, err := a.lease(ctx, id, openLog)
	if err != nil {
		return nil, err
	}
	rows, err := a.suspects(ctx)
	if err == nil {
		err = s.settleOthers(ctx, rows)
	}
	if err != nil {
		return nil, errors.Join(err, s.close(ctx))
	}
	a.searchedBusy.Store(true)
	s.files.View(gate.DenyInterrupts).FindSecrets()
	return s, nil
}

// lease leases a thread and settles its own change sets.
func (a *Agent) lease(ctx context.Context, id string, openLog opener) (*session, error) {
	log, err := openLog(ctx, id)
	if err != nil {
		return nil, threadError(id, err)
	}
	s := &session{agent: a, log: log}
	if err = s.openFiles(ctx); err == nil {
		err = s.settle(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.close(ctx))
	}
	return s, nil
}

func (s *session) openFiles(ctx context.Context) (err error) {
	s.log.Read(func(state *thread.State) { s.files, err = s.agent.OpenFiles(ctx, s.log.Row(), state, s.log) })
	return err
}

// close releases the thread. It logs the warnings that had no other way to the person.
func (s *session) close(ctx context.Context) (err error) {
	LogWarnings(ctx, s.takeWarnings())
	if s.files != nil {
		s.saveSnapshot(ctx)
		err = s.files.Close()
	}
	return errors.Join(err, s.log.Close(ctx))
}

func (s *session) takeWarnings() (warnings []string) {
	warnings, s.warnings = s.warnings, nil
	return warnings
}

// LogWarnings sends warnings to the default logger, for a caller that cannot return them.
func LogWarnings(ctx context.Context, warnings []string) {
	for _, warning := range warnings {
		slog.WarnContext(ctx, "paddock", "warning", warning)
	}
}

// commit stores the appended entries and the thread's new status.
func (s *session) commit(ctx context.Context) error {
	s.log.SetSummary(readState(s.log, statusOf), "")
	return s.log.Flush(ctx)
}

// checkSameAgent returns an error if a different agent last ran the thread.
// That agent's calls were checked against other rules and meant for other
// mounts.
func (s *session) checkSameAgent() error {
	if other := readState(s.log, func(state *thread.State) string { return state.Run.Agent }); other != "" && other != s.agent.info.Name {
		return Errorf(ErrInvalid, "thread %q was last run by the agent %q, not %q: use that agent, or send a new prompt",
			s.log.Row().ID, other, s.agent.info.Name)
	}
	return nil
}

// branch rewinds the thread to a checkpoint. Zero means the current checkpoint,
// and -1 means the empty thread.
func (s *session) branch(ctx context.Context, from int64, user string) error {
	switch {
	case from == 0 || from == s.log.Len():
		return nil
	case from < -1 || from > s.log.Len():
		return NoCheckpoint(s.log.Row().ID, from)
	}
	writes := func(state *thread.State) []thread.Write { return state.Writes }
	abandoned := readState(s.log, writes)
	kept, err := s.keptWrites(ctx, abandoned, from)
	if err != nil {
		return err
	}
	mode := readState(s.log, func(state *thread.State) string { return state.Mode }) // only a person's choice changes it
	s.log.Append(&thread.Entry{Kind: thread.KindBranch, Parent: max(from, 0), Kept: kept, Requester: user, Mode: mode})

	sameWrites := slices.EqualFunc(abandoned, readState(s.log, writes), func(a, b thread.Write) bool { return a.Set.ID == b.Set.ID })
	if (!sameWrites || len(kept) > 0) && len(s.agent.writer.Roots) > 0 {
		s.log.Append(noteEntry("This conversation was rewound to an earlier point. Only files on state mounts went back with it: " +
			"files on other mounts keep later changes, so read them before you rely on them."))
	}
	if err := s.files.Close(); err != nil {
		return err
	}
	return s.openFiles(ctx)
}

// keptWrites returns the parts of the writes after a checkpoint that a rewind
// does not take back, so that they can still be shown and undone.
func (s *session) keptWrites(ctx context.Context, writes []thread.Write, checkpoint int64) (kept []thread.Write, err error) {
	for _, write := range writes {
		if write.Seq <= checkpoint || len(s.agent.writer.Roots) == 0 {
			continue
		}
		if write.Set, err = s.agent.gate.WithoutState(ctx, s.log, write.Set); err != nil {
			return nil, err
		}
		if write.Call = ""; !write.Set.Empty() {
			kept = append(kept, write)
		}
	}
	return kept, nil
}

// readState calls get with the log's state, under the log's lock, and returns
// the result.
func readState[T any](log *thread.Log, get func(*thread.State) T) (value T) {
	log.Read(func(state *thread.State) { value = get(state) })
	return value
}

func noteEntry(text string) *thread.Entry {
	return &thread.Entry{Kind: thread.KindMessage, Message: &llm.Message{ID: note.Prefix + newID(), Role: llm.User, Parts: []llm.Part{llm.Text(text)}}}
}

func newID() string { return uuid.NewString() }

func convert[From, To any](items []From, to func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, to(item))
	}
	return converted
}

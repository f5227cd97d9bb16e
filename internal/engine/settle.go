package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
)

// A change set is unsettled from the commit of its intent to the commit of its
// outcome. Its thread has storage.StatusUnsettled for just that time, so one
// indexed query finds every set that a crash or a full disk has cut off.

func settleAdvice(id string) string {
	return "Fix the cause, for example by freeing some space, and try again: Paddock settles the change before it does anything else to those files. " + abandonAdvice(id)
}

// settle finishes each change set that has an intent in the log but no outcome.
func (s *session) settle(ctx context.Context) error {
	intents := readState(s.log, func(state *thread.State) []*thread.Entry { return slices.Clone(state.Intents) })
	if len(intents) == 0 && !s.log.Row().Unsettled {
		return nil
	}
	for _, intent := range intents {
		if err := s.settleIntent(ctx, intent); err != nil {
			return err
		}
	}
	return s.commit(ctx)
}

func (s *session) settleIntent(ctx context.Context, intent *thread.Entry) error {
	id := s.log.Row().ID
	writer := readState(s.log, func(state *thread.State) thread.Writer { return writerOf(state, intent) })
	if writer.Agent != "" && writer.Agent != s.agent.info.Name || isElsewhere(&writer, s.agent.writerNow()) {
		return &otherAgentError{id, writer}
	}
	j := s.recoveryJournal(intent)
	files := s.files
	if intent.Undoes > 0 || intent.Redoes > 0 {
		files = files.Undoing()
	}
	recovery, err := files.Recover(ctx, *intent.Set, j)

	text := fmt.Sprintf("A change of thread %q was cut off. ", id)
	var entries []*thread.Entry
	switch {
	case err == nil:
		text += "It is now settled."
	case errors.Is(err, gate.ErrNotApplied):
		text += fmt.Sprintf("It was given up, and these are as they were before it: %s. The cause: %v.", listChanges(*intent.Set), err)
		entries = append(entries, j.entry(thread.KindAbandon, nil))
	case errors.Is(err, storage.ErrDamaged), errors.Is(err, storage.ErrNotFound):
		// Waiting would not help, and would stop every thread for good.
		text += fmt.Sprintf("It cannot be finished, so check %s by hand: %v.", listChanges(*intent.Set), err)
		entries = append(entries, j.entry(thread.KindAbandon, nil))
	default:
		return fmt.Errorf("%sIt cannot be settled yet: %w. %s", text, err, settleAdvice(id))
	}
	text = strings.TrimSpace(text + " " + recovery.String())
	if err != nil || len(recovery.Left) > 0 {
		s.reportUnfinished(intent, j.record, text, entries...)
		return nil
	}
	s.warnings = append(s.warnings, text)
	s.log.Append(noteEntry(text))
	return nil
}

// reportUnfinished tells the person, the model and the audit log of an intent that
// was settled without being finished.
func (s *session) reportUnfinished(intent *thread.Entry, record audit.Record, text string, entries ...*thread.Entry) {
	s.warnings = append(s.warnings, text)
	entries = append(entries, noteEntry(text))
	if intent.Task != "" { // the subagent's call did not do what its result says
		note := noteEntry(text)
		note.Task, note.Subagent = intent.Task, intent.Subagent
		entries = append(entries, note)
	}
	record.Outcome, record.Detail = outcomeError, text
	s.log.Audit(&record, entries...)
}

func (s *session) recoveryJournal(intent *thread.Entry) *journal {
	j := &journal{
		log: s.log, session: s,
		origin: thread.Entry{Task: intent.Task, Subagent: intent.Subagent, Call: intent.Call, Reversal: intent.Reversal},
		record: s.recoveryRecord(intent),
		began:  time.Now(), intended: true,
	}
	if intent.Message != nil {
		j.message = &thread.Entry{Kind: thread.KindMessage, Task: intent.Task, Subagent: intent.Subagent, Message: intent.Message, Verdict: intent.Verdict}
	}
	return j
}

func (s *session) recoveryRecord(intent *thread.Entry) audit.Record {
	record := manualRecord(actionOf(intent.Reversal), intent.User, intent.Set.ID, argsOf("paths", PreviewPaths(intent.Set)))
	s.log.Read(func(state *thread.State) {
		for _, call := range state.Conversation(intent.Task).Turn.Open() {
			if call.ID == intent.Call {
				c := activeCall{call: call, verdict: *intent.Verdict}
				c.restore(state.Conversation(intent.Task).Turn.Progress(call.ID))
				record = c.baseRecord(audit.Call)
				record.Run, record.User, record.Subagent = state.Run.ID, cmp.Or(intent.User, s.log.Row().Owner), intent.Subagent
			}
		}
	})
	record.Outcome, record.Detail = outcomeOK, "completed after a crash"
	return record
}

// unsettled returns the threads whose change sets are being applied or were cut off.
func (a *Agent) unsettled(ctx context.Context) ([]storage.Thread, error) {
	if len(a.writer.Roots) == 0 {
		return nil, nil // no other thread can write to this agent's files
	}
	return a.db.Threads(ctx, storage.ThreadQuery{Unsettled: true, Ascending: true})
}

// maxUnmarked limits the search for change sets that are not marked as unsettled.
const maxUnmarked = 16

// suspects returns the threads that may have a change set to settle. An earlier
// release or an import leaves such a thread marked only as busy, so the agent's
// first search includes the latest busy threads.
func (a *Agent) suspects(ctx context.Context) ([]storage.Thread, error) {
	rows, err := a.unsettled(ctx)
	if err != nil || a.searchedBusy.Load() || len(a.writer.Roots) == 0 {
		return rows, err
	}
	busy, err := a.db.Threads(ctx, storage.ThreadQuery{Status: threadBusy, Limit: maxUnmarked})
	return append(rows, slices.DeleteFunc(busy, func(row storage.Thread) bool { return row.Unsettled })...), err
}

// others drops from rows the session's own thread, and those that a live run of
// this agent is writing.
func (s *session) others(rows []storage.Thread) []storage.Thread {
	return slices.DeleteFunc(rows, func(row storage.Thread) bool {
		run, ok := s.agent.runs.Load(row.ID)
		return row.ID == s.log.Row().ID || ok && run.(*Run).ctx.Err() == nil
	})
}

// settleOthers settles other threads, or waits while their lease holders do.
func (s *session) settleOthers(ctx context.Context, rows []storage.Thread) error {
	for _, row := range s.others(rows) {
		warnings, err := s.agent.awaitSettled(ctx, row)
		if other, ok := errors.AsType[*otherAgentError](err); ok && !overlap(other.writer.Roots, s.agent.writer.Roots) {
			continue
		}
		// A thread's id and paths are for its owner only.
		if owner := s.log.Row().Owner; owner != "" && owner != row.Owner && ctx.Err() == nil {
			if LogWarnings(ctx, warnings); len(warnings) > 0 {
				warnings = []string{"A change of another user's thread was cut off. It is now settled, which may have changed files that you share."}
			}
			if err != nil {
				LogWarnings(ctx, []string{err.Error()})
				err = Errorf(gate.ErrUnsettled, "a change of another user's thread is only partly applied, and cannot be settled yet: the log has the cause")
			}
		}
		s.warnings, s.settledOthers = append(s.warnings, warnings...), s.settledOthers || len(warnings) > 0
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitSettled settles a thread. If someone holds its lease, it waits until they
// record an outcome or lose the lease.
func (a *Agent) awaitSettled(ctx context.Context, row storage.Thread) (warnings []string, err error) {
	for delay := time.Millisecond; ; delay = min(2*delay, 200*time.Millisecond) {
		switch warnings, err = a.settleThread(ctx, row); {
		case !errors.Is(err, ErrBusy):
			return warnings, err
		case !row.Unsettled:
			return nil, nil
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		now, err := a.db.Thread(ctx, row.ID)
		if errors.Is(err, ErrNotFound) {
			return nil, nil
		} else if err != nil || !now.Unsettled || now.Head != row.Head {
			return nil, err
		}
	}
}

// settleThread settles a thread that the caller has not leased, and returns what
// the person has to be told.
func (a *Agent) settleThread(ctx context.Context, row storage.Thread) (warnings []string, err error) {
	if !row.Unsettled {
		open := false
		// A log that cannot be read has nothing to settle, and fails when it is next used.
		_ = a.ReadThread(ctx, row.ID, func(_ storage.Thread, history *thread.History) error {
			open = len(history.Head().Intents) > 0
			return nil
		})
		if !open {
			return nil, nil
		}
	}
	s, err := a.leaseIfCutOff(ctx, row)
	switch {
	case errors.Is(err, storage.ErrDamaged):
		warning := fmt.Sprintf("A change of thread %q was cut off and cannot be finished, so check its files by hand: %v", row.ID, err)
		return []string{warning}, a.markFailed(ctx, row.ID)
	case errors.Is(err, ErrNotFound):
		return nil, nil
	case s == nil:
		return nil, err
	}
	warnings = s.takeWarnings()
	return warnings, s.close(ctx)
}

// leaseIfCutOff leases a thread that had a change set in progress when row was
// read. It returns nil if the set's writer has finished it since, because the
// lease would then only make that writer's next run fail with ErrBusy.
func (a *Agent) leaseIfCutOff(ctx context.Context, row storage.Thread) (*session, error) {
	for {
		if leased, err := a.db.Leased(ctx, row.ID); err != nil || leased {
			return nil, threadError(row.ID, cmp.Or(err, ErrBusy))
		}
		switch now, err := a.db.Thread(ctx, row.ID); {
		case err != nil:
			return nil, err
		case now.Head == row.Head: // so the set was in progress while nobody held the lease
			return a.lease(ctx, row.ID, a.histories.Open)
		case !now.Unsettled:
			return nil, nil
		default:
			row = now
		}
	}
}

// markFailed takes the unsettled status off a thread whose log cannot be read.
func (a *Agent) markFailed(ctx context.Context, id string) error {
	lease, err := a.db.Acquire(ctx, id)
	if err != nil {
		return err
	}
	return errors.Join(a.db.Commit(ctx, lease, &storage.Batch{Status: threadFailed}), a.db.Release(ctx, lease))
}

// sendWarnings tells the run's observers what has been settled.
func (r *Run) sendWarnings() {
	for _, warning := range r.takeWarnings() {
		r.events.Add(Event{Type: eventWarning, Text: warning})
	}
}

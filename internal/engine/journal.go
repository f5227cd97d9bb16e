package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// A journal writes the log entries and audit records for one change set while
// the gate applies it.
type journal struct {
	log *thread.Log
	// origin identifies the writer. Only its Task, Subagent, Call and Undoes are
	// set.
	origin thread.Entry
	// message, if not nil, is appended for the model once the change set is
	// applied.
	message *thread.Entry
	record  audit.Record
	began   time.Time

	intended bool
}

// applySet applies a change set. If that fails after the intent was stored,
// applySet marks the intent as abandoned, except in an outage, when recovery
// completes the set.
func applySet(ctx context.Context, files *gate.Workspace, set workspace.ChangeSet, approved bool, j *journal) error {
	err := files.Apply(ctx, set, approved, j)
	if err != nil && j.intended && !isOutage(err) {
		j.log.Append(j.entry(thread.KindAbandon, nil))
	}
	return err
}

func (j *journal) entry(kind thread.Kind, set *workspace.ChangeSet) *thread.Entry {
	entry := j.origin
	entry.Kind, entry.Set = kind, set
	return &entry
}

func (j *journal) Intend(ctx context.Context, set workspace.ChangeSet) error {
	intent := j.entry(thread.KindIntent, &set)
	if j.message != nil {
		intent.Message, intent.Verdict = j.message.Message, j.message.Verdict
	}
	record := j.record
	record.Event, record.Outcome, record.ResultHash, record.Changes = audit.Intent, "", "", &set
	j.log.Audit(&record, intent)
	j.log.SetSummary(threadBusy, "") // recoverThreads looks only at busy threads
	j.intended = true
	return j.log.Sync(ctx)
}

func (j *journal) Applied(ctx context.Context, set workspace.ChangeSet, files []workspace.Change) error {
	entries := []*thread.Entry{withFiles(j.entry(thread.KindApplied, &set), files)}
	if j.message != nil {
		entries = append(entries, j.message)
	}
	record := j.record
	record.Changes, record.DurationMS = &set, record.DurationMS+millisecondsSince(j.began)
	j.log.Audit(&record, entries...)
	if !j.intended {
		return nil // writes to state mounts are stored by the next commit of the log
	}
	return j.log.Flush(ctx)
}

// withFiles adds files to entry, unless the change set's preview already lists
// them all.
func withFiles(entry *thread.Entry, files []workspace.Change) *thread.Entry {
	if len(files) != entry.Set.Len() || len(files) != len(entry.Set.Preview) {
		entry.Files = files
	}
	return entry
}

// An internalJournal records the engine's own writes, such as offloaded
// results. They go only to state mounts, so they need no intent.
type internalJournal struct{ log *thread.Log }

func (internalJournal) Intend(context.Context, workspace.ChangeSet) error { return nil }

func (j internalJournal) Applied(_ context.Context, set workspace.ChangeSet, files []workspace.Change) error {
	j.log.Append(withFiles(&thread.Entry{Kind: thread.KindOffload, Set: &set}, files))
	return nil
}

// recoverWrites completes each change set that has an intent in the log but no
// outcome.
func (s *session) recoverWrites(ctx context.Context) error {
	intents := readState(s.log, func(state *thread.State) []*thread.Entry { return slices.Clone(state.Intents) })
	if len(intents) == 0 {
		return nil
	}
	if err := s.checkSameAgent(); err != nil {
		return err
	}
	for _, intent := range intents {
		j := &journal{
			log:    s.log,
			origin: thread.Entry{Task: intent.Task, Subagent: intent.Subagent, Call: intent.Call, Undoes: intent.Undoes},
			record: s.recoveryRecord(intent),
			began:  time.Now(), intended: true,
		}
		if intent.Message != nil {
			j.message = &thread.Entry{Kind: thread.KindMessage, Task: intent.Task, Subagent: intent.Subagent, Message: intent.Message, Verdict: intent.Verdict}
		}
		recovery, err := s.files.Recover(ctx, *intent.Set, j)
		if err != nil {
			return fmt.Errorf("completing a write after a crash: %w", err)
		}
		if conflicts := recovery.Left; len(conflicts) > 0 {
			text := "A crash stopped a write. These files changed again before it was completed, and were left as they are: " + listPaths(conflicts, len(conflicts))
			note, record := noteEntry(text), j.record
			note.Task, note.Subagent = intent.Task, intent.Subagent
			record.Outcome, record.Detail = outcomeError, text
			s.log.Audit(&record, note)
		}
	}
	return s.commit(ctx)
}

func (s *session) recoveryRecord(intent *thread.Entry) audit.Record {
	record := manualRecord("save", "", intent.Set.ID, nil)
	if intent.Undoes > 0 {
		record.Tool = "undo"
	}
	s.log.Read(func(state *thread.State) {
		for _, call := range state.Conversation(intent.Task).Turn.Open() {
			if call.ID == intent.Call {
				c := activeCall{call: call, verdict: *intent.Verdict}
				c.restore(state.Conversation(intent.Task).Turn.Progress(call.ID))
				record = c.baseRecord(audit.Call)
				record.Run, record.User, record.Subagent = state.Run.ID, s.log.Row().Owner, intent.Subagent
			}
		}
	})
	record.Outcome, record.Detail = outcomeOK, "completed after a crash"
	return record
}

// maxRecoveredThreads limits the search for half-applied writes, which delays
// an agent's first run.
const maxRecoveredThreads = 16

// recoverThreads completes the writes that crashed runs of any thread left half
// applied, so that new work does not start from such files. It ignores errors,
// since a thread that fails here fails again when it is next used.
func (a *Agent) recoverThreads(ctx context.Context) {
	rows, _ := a.db.Threads(ctx, storage.ThreadQuery{Status: threadBusy, Limit: maxRecoveredThreads})
	for _, row := range rows {
		incomplete := false
		_ = a.ReadThread(ctx, row.ID, func(_ storage.Thread, history *thread.History) error {
			incomplete = len(history.Head().Intents) > 0
			return nil
		})
		if !incomplete {
			continue
		}
		if s, err := a.open(ctx, row.ID); err == nil {
			_ = s.close(ctx)
		}
	}
}

// The outcomes of an audit record.
const (
	outcomeOK      = "ok"
	outcomeError   = "error"
	outcomeUnknown = "unknown"
)

// manualVerdict is the verdict on a person's own action, unless the rules deny
// it.
var manualVerdict = policy.Verdict{Rule: "a person's own action"}

func millisecondsSince(began time.Time) float64 {
	return float64(time.Since(began).Microseconds()) / 1000
}

// listPaths lists the first few paths, and says how many more there are out of
// total.
func listPaths(paths []string, total int) string {
	shown := paths[:min(len(paths), 20)]
	list := strings.Join(shown, ", ")
	if total > len(shown) {
		list += fmt.Sprintf(" and %d more", total-len(shown))
	}
	return list
}

// listChanges lists the first few paths that a set changes, and then its git repositories.
func listChanges(set workspace.ChangeSet) string {
	var parts []string
	if set.Len() > 0 {
		parts = append(parts, listPaths(PreviewPaths(&set), set.Len()))
	}
	for _, repo := range set.Git {
		parts = append(parts, "the git repository "+repo.Repository)
	}
	return strings.Join(parts, "; ")
}

func textParts(text string) []llm.Part { return []llm.Part{llm.Text(text)} }

// PreviewPaths returns the paths in a change set's preview. The set may be nil.
func PreviewPaths(set *workspace.ChangeSet) []string {
	if set == nil {
		return nil
	}
	paths := make([]string, len(set.Preview))
	for i, change := range set.Preview {
		paths[i] = change.Path
	}
	return paths
}

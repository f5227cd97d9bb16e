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

// A journal records the applying of one change set, for the gate.
type journal struct {
	log *thread.Log
	// origin says whose write it is: Task, Subagent, Call and Undoes.
	origin thread.Entry
	// said, if not nil, is what the model is told once the set has landed.
	said   *thread.Entry
	record audit.Record
	began  time.Time

	intended bool
}

// applySet lands a set, or returns why nothing of it did.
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
	if j.said != nil {
		intent.Message, intent.Verdict = j.said.Message, j.said.Verdict
	}
	record := j.record
	record.Event, record.Outcome, record.ResultHash, record.Changes = audit.Intent, "", "", &set
	j.log.Audit(&record, intent)
	j.log.SetSummary(threadBusy, "") // which is where recovery looks
	j.intended = true
	return j.log.Sync(ctx)
}

func (j *journal) Applied(ctx context.Context, set workspace.ChangeSet, files []workspace.Change) error {
	entries := []*thread.Entry{withFiles(j.entry(thread.KindApplied, &set), files)}
	if j.said != nil {
		entries = append(entries, j.said)
	}
	record := j.record
	record.Changes, record.DurationMS = &set, record.DurationMS+millisecondsSince(j.began)
	j.log.Audit(&record, entries...)
	if !j.intended {
		return nil // state mounts commit with the log
	}
	return j.log.Flush(ctx)
}

func withFiles(entry *thread.Entry, files []workspace.Change) *thread.Entry {
	if len(files) != entry.Set.Len() || len(files) != len(entry.Set.Preview) {
		entry.Files = files
	}
	return entry
}

// keeper is the journal of the harness's own writes, which touch only state.
type keeper struct{ log *thread.Log }

func (keeper) Intend(context.Context, workspace.ChangeSet) error { return nil }

func (k keeper) Applied(_ context.Context, set workspace.ChangeSet, files []workspace.Change) error {
	k.log.Append(withFiles(&thread.Entry{Kind: thread.KindOffload, Set: &set}, files))
	return nil
}

// recoverWrites rolls forward each set that was intended and has no outcome.
func (s *session) recoverWrites(ctx context.Context) error {
	intents := peek(s.log, func(state *thread.State) []*thread.Entry { return slices.Clone(state.Intents) })
	if len(intents) == 0 {
		return nil
	}
	if err := s.ownsWork(); err != nil {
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
			j.said = &thread.Entry{Kind: thread.KindMessage, Task: intent.Task, Subagent: intent.Subagent, Message: intent.Message, Verdict: intent.Verdict}
		}
		neither, err := s.files.Recover(ctx, *intent.Set, j)
		if err != nil {
			return fmt.Errorf("completing a write that a crash cut short: %w", err)
		}
		if len(neither) > 0 {
			text := "A crash cut a write short. These files had changed again before it was completed, and were left as they are: " + listPaths(neither, len(neither))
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
				c.recall(state.Conversation(intent.Task).Turn.Progress(call.ID))
				record = c.describe(audit.Call)
				record.Run, record.User, record.Subagent = state.Run.ID, s.log.Row().Owner, intent.Subagent
			}
		}
	})
	record.Outcome, record.Detail = outcomeOK, "completed after a crash"
	return record
}

// maxRecoveredThreads bounds the look for half-applied writes, which delays an agent's first run.
const maxRecoveredThreads = 16

// recoverOthers completes what crashed runs of any thread left half applied,
// so that new work does not begin on such files. A thread that fails here
// reports the failure when it is next used.
func (a *Agent) recoverOthers(ctx context.Context) {
	rows, _ := a.db.Threads(ctx, storage.ThreadQuery{Status: threadBusy, Limit: maxRecoveredThreads})
	for _, row := range rows {
		unsettled := false
		_ = a.ReadThread(ctx, row.ID, func(_ storage.Thread, history *thread.History) error {
			unsettled = len(history.Head().Intents) > 0
			return nil
		})
		if !unsettled {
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

// byHand is the verdict on what a person does, short of a denial.
var byHand = policy.Verdict{Rule: "a person's own action"}

func millisecondsSince(began time.Time) float64 {
	return float64(time.Since(began).Microseconds()) / 1000
}

// listPaths names the first few of total paths.
func listPaths(paths []string, total int) string {
	shown := paths[:min(len(paths), 20)]
	list := strings.Join(shown, ", ")
	if total > len(shown) {
		list += fmt.Sprintf(" and %d more", total-len(shown))
	}
	return list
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

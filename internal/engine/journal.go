package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// origin identifies the writer. Only its Task, Subagent, Call and Reversal
	// are set.
	origin thread.Entry
	// message, if not nil, is appended for the model once the change set is
	// applied.
	message *thread.Entry
	record  audit.Record
	began   time.Time

	session *session
	run     *Run // nil during recovery
	// rounds is how many more times Intend may stop for the threads in unsettled.
	rounds    int
	unsettled []storage.Thread
	intended  bool
	applied   workspace.ChangeSet // what was written, which may be less than was intended
	told      []string
}

// maxSettleRounds limits how often one apply gives way to other threads. Without
// a limit, steady writes to unrelated mounts could hold it up for ever.
const maxSettleRounds = 3

// errSettleFirst stops an apply that found other threads unsettled.
var errSettleFirst = errors.New("another thread has a change to settle first")

// applySet applies a change set for the run that ctx belongs to. If the files are
// rolled back, it abandons the intent. If they are left partly changed, the intent
// stays open and the run stops, so that whoever comes next settles it.
func applySet(ctx context.Context, files *gate.Workspace, set workspace.ChangeSet, approved bool, j *journal) error {
	r := ctx.Value(runKey{}).(*Run)
	r.applying.Lock()
	defer r.applying.Unlock()
	if cause := r.stopped(); errors.Is(cause, gate.ErrUnsettled) {
		return cause
	}
	j.session, j.run, j.rounds = r.session, r, maxSettleRounds
	err := files.Apply(ctx, set, approved, j)
	for errors.Is(err, errSettleFirst) {
		err = r.settleOthers(ctx, j.unsettled)
		if r.id != "" {
			r.sendWarnings()
		}
		if j.rounds--; err == nil {
			err = files.Apply(ctx, set, approved, j)
		}
	}
	switch {
	case errors.Is(err, gate.ErrUnsettled):
		if j.intended {
			err = fmt.Errorf("%w. %s", err, settleAdvice(j.log.Row().ID))
		}
		r.cancel(err)
	case err != nil && j.intended && !isOutage(err):
		j.log.Append(j.entry(thread.KindAbandon, nil))
		_ = j.commit(ctx) // if this fails, so does the run's next commit
	}
	return err
}

func (j *journal) entry(kind thread.Kind, set *workspace.ChangeSet) *thread.Entry {
	entry := j.origin
	entry.Kind, entry.Set = kind, set
	return &entry
}

func (j *journal) DB() storage.DB { return j.session.agent.db }

func (j *journal) Commit(ctx context.Context, set workspace.ChangeSet, files []workspace.Change, writes *storage.FileBatch) error {
	versions, err := j.memoryVersions(ctx, set)
	if err != nil {
		return fmt.Errorf("recording the history of memory: %w", err)
	}
	if err := j.appendIntent(ctx, set); err != nil {
		return err
	}
	return j.recordOutcome(ctx, set, files, versions, writes)
}

func (j *journal) Intend(ctx context.Context, set workspace.ChangeSet) error {
	if err := j.appendIntent(ctx, set); err != nil {
		return err
	}
	return j.log.Sync(ctx)
}

func (j *journal) appendIntent(ctx context.Context, set workspace.ChangeSet) error {
	// Another process may have died since the run began, or while it waited for the
	// mounts' locks.
	if j.rounds > 0 {
		rows, err := j.run.agent.unsettled(ctx)
		if err != nil {
			return err
		}
		if j.unsettled = j.run.others(rows); len(j.unsettled) > 0 {
			return errSettleFirst
		}
	}
	intent := j.entry(thread.KindIntent, &set)
	intent.Writer, intent.User = j.run.agent.writerNow(), cmp.Or(j.record.User, storage.Account())
	if j.message != nil {
		intent.Message, intent.Verdict = j.message.Message, j.message.Verdict
	}
	record := j.record
	record.Event, record.Outcome, record.ResultHash, record.Changes = audit.Intent, "", "", &set
	j.log.Audit(&record, intent)
	j.log.SetSummary(storage.StatusUnsettled, "")
	j.intended = true
	return nil
}

func (j *journal) Applied(ctx context.Context, set workspace.ChangeSet, files []workspace.Change) error {
	if !j.intended { // it wrote only to state mounts
		return j.recordOutcome(ctx, set, files, nil, nil)
	}
	versions, err := j.memoryVersions(ctx, set)
	if err != nil {
		return fmt.Errorf("%w: recording the history of memory: %w", gate.ErrUnsettled, err)
	}
	return j.recordOutcome(ctx, set, files, versions, nil)
}

// recordOutcome records a set that has been written, or that is written by the same
// commit if writes is not nil.
func (j *journal) recordOutcome(ctx context.Context, set workspace.ChangeSet, files []workspace.Change, versions []storage.MemoryVersion, writes *storage.FileBatch) error {
	j.applied = set
	if j.record.Event == audit.Manual && j.intended && set.ID != j.record.CallID {
		j.record.Args = argsOf("paths", PreviewPaths(&set))
	}
	if j.origin.Undoes > 0 || j.origin.Redoes > 0 {
		j.restate(set)
	}
	entries := []*thread.Entry{withFiles(j.entry(thread.KindApplied, &set), files)}
	if j.message != nil {
		entries = append(entries, j.message)
	}
	record := j.record
	record.Changes, record.DurationMS = &set, record.DurationMS+millisecondsSince(j.began)
	j.log.AuditWrite(&record, versions, writes, entries...)
	if !j.intended {
		return nil // writes to state mounts are stored by the next commit of the log
	}
	return j.commit(ctx)
}

// Tell passes a warning about a set that has been written to the person.
func (j *journal) Tell(text string) {
	j.told = append(j.told, text)
	if j.run.warnings = append(j.run.warnings, text); j.run.id != "" {
		j.run.sendWarnings()
	}
}

// commit stores the outcome of an intent, so that other threads stop waiting for it.
func (j *journal) commit(ctx context.Context) error {
	j.log.SetSummary(readState(j.log, statusOf), "")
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

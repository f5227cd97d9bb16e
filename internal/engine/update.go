package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/workspace"
)

// An Update is a person's own change to a thread. Its fields are documented on
// paddock.Update.
type Update struct {
	Thread   string
	User     string
	From     int64
	Messages []*llm.Message
	Files    map[string][]byte
	Expect   map[string]string
	Todos    *[]thread.Todo
}

// Update changes a thread without running the agent, and returns the new
// checkpoint.
func (a *Agent) Update(ctx context.Context, update Update) (checkpoint int64, err error) {
	if err := a.ensureThread(ctx, update.Thread, update.User); err != nil {
		return 0, err
	}
	err = a.edit(ctx, update.Thread, func(r *Run) error {
		if err := r.branch(ctx, update.From, update.User); err != nil {
			return err
		}
		w := r.newWorker(a.main, "")
		messages, err := newMessages(r.log, update.Messages)
		if err != nil {
			return err
		}
		if w.conversation().Turn != nil && slices.ContainsFunc(messages, func(m *llm.Message) bool { return m.Role != llm.User }) {
			return Errorf(ErrInvalid, "thread %q has calls pending, so only user messages can be added: answer or continue it first", update.Thread)
		}
		if err := r.save(r.ctx, update); err != nil {
			return err
		}
		if update.Todos != nil {
			todos := slices.Clone(*update.Todos)
			for i := range todos {
				todos[i].Content = r.files.Masker().String(todos[i].Content)
			}
			r.log.Append(&thread.Entry{Kind: thread.KindTodos, Todos: todos})
		}
		err = w.appendInput(ctx, update.User, messages, nil)
		checkpoint = r.log.Len() + 1 // the position of the entry that edit appends last
		return err
	})
	return checkpoint, err
}

// edit leases a thread and calls change, for work that happens between runs. If
// change fails, nothing is stored except the audit record of a refusal.
func (a *Agent) edit(ctx context.Context, id string, change func(*Run) error) (err error) {
	s, err := a.open(ctx, id, a.histories.Open)
	if err != nil {
		return err
	}
	r := newRun(ctx, s, "")
	defer r.cancel(nil)
	countWrites := func(state *thread.State) int { return len(state.Writes) }
	writes := readState(s.log, countWrites)
	err = change(r)

	if refused, ok := errors.AsType[*refusal](err); ok {
		if dropErr := s.log.Discard(ctx); dropErr != nil {
			return errors.Join(err, dropErr, s.close(ctx))
		}
		s.log.Audit(&refused.record)
		err = errors.Join(refused.cause, s.commit(ctx))
	} else if err == nil {
		// An edit has no events, so the thread itself shows what was settled first.
		if len(s.warnings) > 0 && s.settledOthers {
			s.log.Append(noteEntry(strings.Join(s.warnings, "\n")))
		}
		s.log.Append(&thread.Entry{Kind: thread.KindUpdate})
		err = s.commit(ctx)
		if readState(s.log, countWrites) != writes {
			r.syncJobs(ctx)
		}
	}
	return errors.Join(err, s.close(ctx))
}

// A refusal is the error of a person's write that was not applied, with its
// audit record.
type refusal struct {
	cause  error
	record audit.Record
}

func (r *refusal) Error() string { return r.cause.Error() }

func refuse(record audit.Record, cause error) error {
	if cause == nil || isOutage(cause) {
		return cause
	}
	record.Outcome, record.Detail = outcomeError, cause.Error()
	if denied, ok := errors.AsType[*gate.DeniedError](cause); ok {
		record.Decision, record.Rule = denied.Verdict.Mode.String(), denied.Verdict.Rule
	}
	return &refusal{cause, record}
}

func manualRecord(action, user, setID string, args json.RawMessage) audit.Record {
	if args == nil {
		args = json.RawMessage("{}")
	}
	return audit.Record{
		Event: audit.Manual, Tool: action, User: user, CallID: setID, Args: args,
		Decision: manualVerdict.Mode.String(), Rule: manualVerdict.Rule, Outcome: outcomeOK,
	}
}

func (s *session) save(ctx context.Context, update Update) error {
	began, paths := time.Now(), slices.Sorted(maps.Keys(update.Files))
	set, err := s.stageSave(ctx, update, paths)
	record := manualRecord("save", cmp.Or(update.User, storage.Actor(ctx)), set.ID, argsOf("paths", paths))
	if err == nil && set.Len() > 0 {
		err = applySet(ctx, s.files, set, true, &journal{log: s.log, record: record, began: began})
	}
	return refuse(record, err)
}

func (s *session) stageSave(ctx context.Context, update Update, paths []string) (workspace.ChangeSet, error) {
	view := s.files.View(gate.RecordInterrupts)
	for _, path := range slices.Sorted(maps.Keys(update.Expect)) {
		same, err := hasHash(ctx, view, path, update.Expect[path])
		if err == nil && !same {
			err = &gate.ConflictError{Paths: []string{path}}
		}
		if err != nil {
			return workspace.ChangeSet{}, err
		}
	}
	for _, path := range paths {
		var err error
		if content := update.Files[path]; content == nil {
			if err = view.Remove(ctx, path); errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
		} else if same, _ := hasHash(ctx, s.files.View(gate.RecordInterrupts), path, thread.Hash(string(content))); !same {
			// Clients send back every file, even read-only ones, so write only those that
			// changed.
			err = view.Write(ctx, path, bytes.NewReader(content))
		}
		if err != nil {
			return workspace.ChangeSet{}, err
		}
	}
	staged, err := view.Finalize(ctx)
	if err == nil && len(staged.Dropped) > 0 {
		err = &gate.DeniedError{Verdict: staged.Dropped[0]}
	}
	if err == nil && staged.Set.Len() > 0 { // clients send back files that they have not changed
		err = refuseRequired(view.Requirements(ctx, staged.Set))
	}
	return staged.Set, err
}

// hasHash reports whether a file has a SHA-256, as it is or as it is shown with masks.
// An absent file has the hash "".
func hasHash(ctx context.Context, view *gate.View, path, hash string) (bool, error) {
	content, err := view.Open(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return hash == "", nil
	} else if err != nil {
		return false, err
	}
	defer content.Close()
	stored, shown := sha256.New(), sha256.New()
	if _, err := io.Copy(shown, view.Masker().Reader(io.NopCloser(io.TeeReader(content, stored)))); err != nil {
		return false, err
	}
	return hash == hex.EncodeToString(stored.Sum(nil)) || hash == hex.EncodeToString(shown.Sum(nil)), nil
}

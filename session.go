package paddock

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
)

const maxThreadIDBytes = 256

// A session is a leased thread with its files open: what a run, a save or an
// undo works in.
type session struct {
	agent *Agent
	log   *thread.Log
	files *gate.Workspace
}

// ensureThread creates a thread if it is new. A user finds only their own.
func (a *Agent) ensureThread(ctx context.Context, id, user string) error {
	if id == "" || len(id) > maxThreadIDBytes || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
		return errorOf(ErrInvalid, "a thread id must be 1 to %d bytes of text with no control characters", maxThreadIDBytes)
	}
	row, err := a.db.Thread(ctx, id)
	if errors.Is(err, storage.ErrNotFound) {
		now := time.Now().UTC()
		row = storage.Thread{ID: id, Agent: a.info.Name, Owner: user, Status: string(ThreadIdle), Origin: newID(), Created: now, Updated: now}
		if err = a.db.CreateThread(ctx, row); errors.Is(err, storage.ErrExists) {
			row, err = a.db.Thread(ctx, id)
		}
	}
	if err == nil && user != "" && row.Owner != user {
		err = ErrNotFound
	}
	return threadError(id, err)
}

// open leases a thread and completes any write that a crash cut short.
func (a *Agent) open(ctx context.Context, id string) (*session, error) {
	log, err := a.histories.Open(ctx, id)
	if err != nil {
		return nil, threadError(id, err)
	}
	s := &session{agent: a, log: log}
	if err = s.openFiles(ctx); err == nil {
		err = s.recoverWrites(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.close(ctx))
	}
	return s, nil
}

func (s *session) openFiles(ctx context.Context) (err error) {
	s.log.Read(func(state *thread.State) { s.files, err = s.agent.openFiles(ctx, s.log.Row(), state, s.log) })
	return err
}

func (a *Agent) openFiles(ctx context.Context, row storage.Thread, state *thread.State, blobs storage.Blobs) (*gate.Workspace, error) {
	return a.gate.Open(ctx, gate.Session{Thread: row.ID, User: row.Owner, Blobs: blobs, Files: state.StoredFiles()})
}

func (s *session) close(ctx context.Context) (err error) {
	if s.files != nil {
		err = s.files.Close()
	}
	return errors.Join(err, s.log.Close(ctx))
}

// commit stores what was appended, with the status that it leaves the thread in.
func (s *session) commit(ctx context.Context) error {
	s.log.SetSummary(string(peek(s.log, statusOf)), "")
	return s.log.Flush(ctx)
}

func statusOf(state *thread.State) ThreadStatus {
	switch {
	case state.Run.ID != "" && state.End == nil:
		return ThreadBusy
	case state.Pause != nil:
		return ThreadInterrupted
	case state.End != nil && state.End.Status == string(Failed):
		return ThreadFailed
	}
	return ThreadIdle
}

// ownsWork refuses to carry on another agent's calls, which were judged by
// other rules and meant for other mounts.
func (s *session) ownsWork() error {
	if other := peek(s.log, func(state *thread.State) string { return state.Run.Agent }); other != "" && other != s.agent.info.Name {
		return errorOf(ErrInvalid, "thread %q was last run by the agent %q, not %q: use that agent, or send a new prompt",
			s.log.Row().ID, other, s.agent.info.Name)
	}
	return nil
}

// branch goes back to a checkpoint. Zero stays, and -1 is the empty thread.
func (s *session) branch(ctx context.Context, from int64) error {
	switch {
	case from == 0 || from == s.log.Len():
		return nil
	case from < -1 || from > s.log.Len():
		return noCheckpoint(s.log.Row().ID, from)
	}
	writes := func(state *thread.State) []thread.Write { return state.Writes }
	abandoned := peek(s.log, writes)
	s.log.Append(&thread.Entry{Kind: thread.KindBranch, Parent: max(from, 0)})

	sameWrites := slices.EqualFunc(abandoned, peek(s.log, writes), func(a, b thread.Write) bool { return a.Set.ID == b.Set.ID })
	if !sameWrites && slices.ContainsFunc(s.agent.info.Mounts, func(m MountInfo) bool { return m.Kind != "state" && !m.ReadOnly }) {
		s.log.Append(noteEntry("This conversation was rewound to an earlier point. Only files on state mounts went back with it: " +
			"files on other mounts keep later changes, so read them before you rely on them."))
	}
	if err := s.files.Close(); err != nil {
		return err
	}
	return s.openFiles(ctx)
}

// peek reads one thing from a log's state.
func peek[T any](log *thread.Log, get func(*thread.State) T) (value T) {
	log.Read(func(state *thread.State) { value = get(state) })
	return value
}

func noteEntry(text string) *thread.Entry {
	return &thread.Entry{Kind: thread.KindMessage, Message: &llm.Message{ID: thread.NotePrefix + newID(), Role: llm.User, Parts: []llm.Part{llm.Text(text)}}}
}

func newID() string { return uuid.NewString() }

// isOutage reports a failure of the database and not of the work, which can be
// continued once the database is back.
func isOutage(err error) bool {
	return errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrLeaseLost)
}

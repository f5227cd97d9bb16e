package queue

import (
	"context"
	"encoding/json"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// Status is a run's status, named as in the LangGraph protocol.
type Status string

// The statuses. A run that pauses for approval has succeeded.
const (
	Pending   Status = "pending"
	Running   Status = "running"
	Succeeded Status = "success"
	Failed    Status = "error"
	Cancelled Status = "interrupted"
)

// Ended reports whether the status is final.
func (s Status) Ended() bool { return s != Pending && s != Running }

// A Strategy says how a new run treats the thread's pending and running runs. Interrupt
// and Rollback are also the two ways to cancel a run.
type Strategy string

// The strategies.
const (
	Enqueue   Strategy = "enqueue"
	Reject    Strategy = "reject"
	Interrupt Strategy = "interrupt"
	Rollback  Strategy = "rollback"
)

// A Run is a row of the queue.
type Run struct {
	ID     string
	Thread string
	// Origin is the origin of the thread that the caller authorised. Submit fails if the
	// thread has since been replaced by another with the same id. Nothing else reads it.
	Origin string
	// Owner owns the thread. Actor is the user who requested the run.
	Owner, Actor     string
	Agent, Assistant string
	Strategy         Strategy
	// Interrupt is the id of the interrupt that the run answers. No two runs answer the same one,
	// unless each has a Vote.
	Interrupt string
	Vote      *Vote
	// From is the checkpoint to branch from, or zero.
	From int64
	// Temporary says that the thread exists for this run alone.
	Temporary bool
	// Request is the client's request. The queue stores it without reading it.
	Request json.RawMessage
	Due     time.Time

	Status Status
	Error  string
	Cancel Strategy
	// Attempt is the run's epoch. Takeovers counts the workers that died while running it.
	Attempt, Takeovers int
	Created, Updated   time.Time
}

// Lists leave out the request, which may be large.
const (
	runColumns           = `id, thread, owner, actor, agent, assistant, strategy, interrupt, branch, temporary, due, status, error, cancel, epoch, takeovers, created, updated`
	selectRuns           = `SELECT ` + runColumns + `, request FROM server_runs`
	selectWithoutRequest = `SELECT ` + runColumns + `, '' FROM server_runs`
)

func scanRun(row sqlstore.Scanner) (*Run, error) {
	var (
		r                     Run
		answer                string
		due, created, updated int64
	)
	err := row.Scan(&r.ID, into(&r.Thread), into(&r.Owner), into(&r.Actor), &r.Agent, &r.Assistant, &r.Strategy, &answer, &r.From, &r.Temporary,
		&due, &r.Status, into(&r.Error), &r.Cancel, &r.Attempt, &r.Takeovers, &created, &updated, (*[]byte)(&r.Request))
	r.Due, r.Created, r.Updated = time.UnixMicro(due).UTC(), time.UnixMicro(created).UTC(), time.UnixMicro(updated).UTC()
	if err == nil {
		err = r.setAnswerKey(answer)
	}
	return &r, err
}

// Run returns a run, or [storage.ErrNotFound].
func (q *Queue) Run(ctx context.Context, id string) (*Run, error) {
	return sqlstore.One(ctx, q.DB, scanRun, selectRuns+` WHERE id = $1`, text(id))
}

// Runs lists a thread's runs, the newest first. An empty status selects all.
func (q *Queue) Runs(ctx context.Context, thread string, status Status, offset, limit int) ([]*Run, error) {
	return sqlstore.All(ctx, q.DB, scanRun, selectRuns+` WHERE thread = $1 AND ($2 = '' OR status = $2) ORDER BY place DESC LIMIT $3 OFFSET $4`,
		text(thread), string(status), limit, offset)
}

// Unfinished lists an owner's pending and running runs, without their requests. An empty
// thread selects all threads.
func (q *Queue) Unfinished(ctx context.Context, owner, thread string) ([]*Run, error) {
	if thread != "" {
		return sqlstore.All(ctx, q.DB, scanRun, selectWithoutRequest+` WHERE thread = $1 AND owner = $2 AND status IN ('pending', 'running')`, text(thread), text(owner))
	}
	return sqlstore.All(ctx, q.DB, scanRun, selectWithoutRequest+` WHERE status = 'pending' AND owner = $1 UNION ALL `+selectWithoutRequest+` WHERE status = 'running' AND owner = $1`, text(owner))
}

// Current returns the run that determines a thread's status, without its request. That is
// the running run, or else one that is due, or else the last that ran. Current returns nil
// if there is none.
func (q *Queue) Current(ctx context.Context, thread string) (*Run, error) {
	runs, err := sqlstore.All(ctx, q.DB, scanRun, selectWithoutRequest+` WHERE thread = $1 AND (turn > 0 OR status = 'pending' AND due <= $2)
		ORDER BY status = 'running' DESC, status = 'pending' DESC, turn DESC, place LIMIT 1`, text(thread), now())
	if len(runs) == 0 {
		return nil, err
	}
	return runs[0], nil
}

// Delete deletes a run and its events. It returns [ErrBusy] if the run has not ended.
func (q *Queue) Delete(ctx context.Context, run *Run) error {
	if !run.Status.Ended() {
		return ErrBusy
	}
	return q.DB.WriteSynced(ctx, func(tx sqlstore.Querier) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM server_events WHERE thread = $1 AND run = $2`, text(run.Thread), run.ID); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM server_runs WHERE id = $1`, run.ID)
		return err
	})
}

func now() int64 { return storage.Now().UnixMicro() }

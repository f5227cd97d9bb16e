package queue

import (
	"context"
	"encoding/json"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// Status says how far a run has come, in the LangGraph protocol's words.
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

// A Strategy says what a new run does about the thread's unended ones.
// Interrupt and Rollback are also the two ways to cancel.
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
	// Origin is that of the thread which the caller checked. Only Submit reads it.
	Origin string
	// Owner is the thread's, and Actor the person who asked for the run.
	Owner, Actor     string
	Agent, Assistant string
	Strategy         Strategy
	// Interrupt is the one that the run answers. No two runs answer the same.
	Interrupt string
	// From is the checkpoint to branch from, or zero.
	From int64
	// Temporary says that the thread exists for this run alone.
	Temporary bool
	// Request is the client's, which the queue does not read.
	Request json.RawMessage
	Due     time.Time

	Status Status
	Error  string
	Cancel Strategy
	// Attempt is the run's epoch, and Takeovers how many of its workers have died.
	Attempt, Takeovers int
	Created, Updated   time.Time
}

// Lists leave out the request, which may be large.
const (
	runColumns  = `id, thread, owner, actor, agent, assistant, strategy, interrupt, branch, temporary, due, status, error, cancel, epoch, takeovers, created, updated`
	selectRuns  = `SELECT ` + runColumns + `, request FROM server_runs`
	selectBrief = `SELECT ` + runColumns + `, '' FROM server_runs`
)

func scanRun(row sqlstore.Scanner) (*Run, error) {
	var (
		r                     Run
		due, created, updated int64
	)
	err := row.Scan(&r.ID, into(&r.Thread), into(&r.Owner), into(&r.Actor), &r.Agent, &r.Assistant, &r.Strategy, &r.Interrupt, &r.From, &r.Temporary,
		&due, &r.Status, into(&r.Error), &r.Cancel, &r.Attempt, &r.Takeovers, &created, &updated, (*[]byte)(&r.Request))
	r.Due, r.Created, r.Updated = time.UnixMicro(due).UTC(), time.UnixMicro(created).UTC(), time.UnixMicro(updated).UTC()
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

// Unended lists an owner's pending and running runs, without their requests.
// An empty thread selects all.
func (q *Queue) Unended(ctx context.Context, owner, thread string) ([]*Run, error) {
	if thread != "" {
		return sqlstore.All(ctx, q.DB, scanRun, selectBrief+` WHERE thread = $1 AND owner = $2 AND status IN ('pending', 'running')`, text(thread), text(owner))
	}
	return sqlstore.All(ctx, q.DB, scanRun, selectBrief+` WHERE status = 'pending' AND owner = $1 UNION ALL `+selectBrief+` WHERE status = 'running' AND owner = $1`, text(owner))
}

// Current returns, without its request, the run that says what a thread is
// doing: the running one, else one that is due, else the last that ran. It
// returns nil if there is none.
func (q *Queue) Current(ctx context.Context, thread string) (*Run, error) {
	runs, err := sqlstore.All(ctx, q.DB, scanRun, selectBrief+` WHERE thread = $1 AND (turn > 0 OR status = 'pending' AND due <= $2)
		ORDER BY status = 'running' DESC, status = 'pending' DESC, turn DESC, place LIMIT 1`, text(thread), now())
	if len(runs) == 0 {
		return nil, err
	}
	return runs[0], nil
}

// Delete removes an ended run and its events. It fails with [ErrBusy] for any other.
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

package liteengine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

const maxGroup = 128

// A writer runs a process's writes on one connection. Those that arrive while
// a transaction is under way share the next one.
//
// It has no goroutine: the first in the queue runs the group, so that a lone
// write costs no hand-over.
type writer struct {
	pool     *sql.DB
	patience time.Duration

	mu    sync.Mutex
	queue []*job

	using  sync.Mutex // guards the rest
	conn   *sql.Conn
	tx     transaction
	synced bool
	closed bool
}

type job struct {
	fn      func(sqlstore.Querier) error
	sync    bool
	arrived time.Time
	wake    chan struct{} // closed once the job is done or first in the queue
	done    bool
	err     error
}

func (w *writer) do(j *job) error {
	j.arrived = time.Now()
	w.mu.Lock()
	if w.queue = append(w.queue, j); len(w.queue) > 1 {
		j.wake = make(chan struct{})
		w.mu.Unlock()
		if <-j.wake; j.done {
			return j.err
		}
		w.mu.Lock()
	}
	group := w.queue[:min(len(w.queue), maxGroup)]
	w.mu.Unlock()

	w.using.Lock()
	w.run(group)
	w.using.Unlock()

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, other := range group[1:] {
		other.done = true
		close(other.wake)
	}
	if w.queue = slices.Delete(w.queue, 0, len(group)); len(w.queue) > 0 {
		close(w.queue[0].wake)
	}
	return j.err
}

// run sets the err of each job.
func (w *writer) run(group []*job) {
	if err := w.begin(group); err != nil {
		for _, j := range group {
			j.err = err
		}
		return
	}
	err := w.apply(group)
	if err == nil {
		if err = w.exec(`COMMIT`); err == nil {
			return
		}
	}
	_ = w.exec(`ROLLBACK`) // SQLite may have done so already
	if len(group) == 1 {
		group[0].err = err
		return
	}
	// The transaction failed as a whole, as when the disk is too full for one
	// of its jobs. Each gets its own chance.
	for i := range group {
		w.run(group[i : i+1])
	}
}

// apply runs the jobs, undoing each that fails. An error ends the transaction.
func (w *writer) apply(group []*job) error {
	if len(group) == 1 {
		group[0].err = nil
		return group[0].call(w.tx)
	}
	for _, j := range group {
		if err := w.exec(`SAVEPOINT job`); err != nil {
			return err
		}
		if j.err = j.call(w.tx); j.err != nil {
			if err := w.exec(`ROLLBACK TO job`); err != nil {
				return err
			}
		}
		if err := w.exec(`RELEASE job`); err != nil {
			return err
		}
	}
	return nil
}

// call turns a panic into the job's error, since it may be on another job's goroutine.
func (j *job) call(tx transaction) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic in a transaction: %v\n%s", r, debug.Stack())
		}
	}()
	return j.fn(tx)
}

func (w *writer) begin(group []*job) error {
	if err := w.connect(); err != nil {
		return err
	}
	if sync := slices.ContainsFunc(group, func(j *job) bool { return j.sync }); sync != w.synced {
		pragma := `PRAGMA synchronous = normal`
		if sync {
			pragma = `PRAGMA synchronous = full`
		}
		if _, err := w.conn.ExecContext(context.Background(), pragma); err != nil {
			return err
		}
		w.synced = sync
	}
	return retryBusy(group[len(group)-1].arrived.Add(w.patience), func() error { return w.exec(`BEGIN IMMEDIATE`) })
}

func (w *writer) connect() error {
	if w.closed {
		return storage.ErrClosed
	}
	if w.conn != nil {
		return nil
	}
	conn, err := w.pool.Conn(context.Background())
	if err != nil {
		return err
	}
	// SQLite's own wait backs off so far that a busy server would starve a
	// command; begin asks more often. Only fullfsync reaches the disk on macOS.
	_, err = conn.ExecContext(context.Background(), `
		PRAGMA busy_timeout = 0; PRAGMA temp_store = memory; PRAGMA fullfsync = on; PRAGMA journal_size_limit = 16777216`)
	if err != nil {
		return errors.Join(err, conn.Close())
	}
	w.conn, w.tx = conn, transaction{&statements{on: conn}}
	return nil
}

func (w *writer) exec(statement string) error {
	_, err := w.tx.ExecContext(context.Background(), statement)
	return err
}

// checkpoint empties the write-ahead log into the database, unless it is in use.
func (w *writer) checkpoint() error {
	w.using.Lock()
	defer w.using.Unlock()
	if err := w.connect(); err != nil {
		return err
	}
	return w.exec(`PRAGMA wal_checkpoint(truncate)`)
}

func (w *writer) close() error {
	w.using.Lock()
	defer w.using.Unlock()
	if w.closed = true; w.conn == nil {
		return nil
	}
	var err error
	for _, stmt := range w.tx.statements.prepared {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, w.conn.Close())
}

func retryBusy(deadline time.Time, try func() error) error {
	for {
		if err := try(); !isBusy(err) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

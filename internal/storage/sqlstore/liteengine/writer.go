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

// A writer runs a process's writes on one connection. Writes that arrive during
// a transaction are grouped into the next transaction.
//
// A writer has no goroutine of its own. The first caller in the queue runs the
// group, so an uncontended write needs no switch between goroutines.
type writer struct {
	pool        *sql.DB
	busyTimeout time.Duration

	mu    sync.Mutex
	queue []*job

	connMu sync.Mutex // guards the fields below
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

	w.connMu.Lock()
	w.run(group)
	w.connMu.Unlock()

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

// run runs a group of jobs in one transaction, and sets the err of each job.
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
	// The whole transaction failed, for example because the disk is too full for one
	// of its jobs. Retry each job alone.
	for i := range group {
		w.run(group[i : i+1])
	}
}

// apply runs the jobs and rolls back each job that fails. If apply returns an
// error, the caller must roll back the transaction.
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

// call runs the job. It turns a panic into an error, since it may be running on
// the goroutine of another job's caller.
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
	return retryBusy(group[len(group)-1].arrived.Add(w.busyTimeout), func() error { return w.exec(`BEGIN IMMEDIATE`) })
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
	// SQLite's busy handler backs off so far that a busy server would starve a CLI
	// command, so begin polls more often instead. On macOS, only fullfsync flushes
	// to the disk.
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
	w.connMu.Lock()
	defer w.connMu.Unlock()
	if err := w.connect(); err != nil {
		return err
	}
	return w.exec(`PRAGMA wal_checkpoint(truncate)`)
}

func (w *writer) close() error {
	w.connMu.Lock()
	defer w.connMu.Unlock()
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

// Package liteengine is the SQLite engine of package sqlstore.
package liteengine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// DefaultBusyTimeout is how long a write waits for another process's write to finish.
const DefaultBusyTimeout = 10 * time.Second

type engine struct {
	path        string
	busyTimeout time.Duration
	pool        *sql.DB
	readers     *statements
	writer      *writer
	closed      atomic.Bool

	locks    storage.Locks
	leased   sync.Map // the ids of the threads that this engine holds
	liveness livenessLock
}

// Open opens the database in a file, creating or upgrading it as needed.
func Open(ctx context.Context, path string, busyTimeout time.Duration) (*sqlstore.DB, error) {
	e := &engine{path: path, busyTimeout: busyTimeout}
	if err := e.open(ctx); err != nil {
		if e.pool != nil {
			_ = e.pool.Close()
		}
		return nil, fmt.Errorf("opening %s: %w", path, e.Explain(err))
	}
	return &sqlstore.DB{Engine: e}, nil
}

func (e *engine) open(ctx context.Context) error {
	if err := e.create(ctx); err != nil {
		return err
	}
	var err error
	if e.pool, err = e.connect(); err != nil {
		return err
	}
	e.readers = &statements{on: e.pool}
	e.writer = &writer{pool: e.pool, busyTimeout: e.busyTimeout}
	if ready, err := e.ready(ctx); err != nil || ready {
		return err
	}

	unlock, err := e.lockSetup(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := e.configureFile(ctx); err != nil {
		return err
	}
	return sqlstore.Migrate(ctx, e.pool, sqlstore.SQLite)
}

// create creates the file if needed, and resolves e.path to a canonical path so
// that every process finds the same lock files next to it.
func (e *engine) create(ctx context.Context) (err error) {
	if e.path == "" {
		return errors.New("name the database's file")
	}
	if e.path, err = filepath.Abs(e.path); err != nil {
		return err
	}
	info, err := os.Stat(e.path)
	switch {
	case err == nil && !info.Mode().IsRegular():
		return errors.New("it is not a file; name a file for the database")
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0:
		err = e.createEmpty(ctx)
	}
	if err != nil {
		return err
	}
	e.path, err = filepath.EvalSymlinks(e.path)
	return err
}

// createEmpty creates the file before SQLite does, in order to set its mode.
// SQLite copies the mode to the other files that it creates.
func (e *engine) createEmpty(ctx context.Context) error {
	// Closing a file drops all of the process's POSIX locks on it, so no
	// connection may be opened meanwhile.
	unlock, err := e.lockSetup(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Stat(e.path); errors.Is(err, fs.ErrNotExist) {
		return os.WriteFile(e.path, nil, 0o600)
	}
	return nil
}

func (e *engine) lockSetup(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 6*e.busyTimeout, fmt.Errorf("%w: another process is taking too long to set it up; resume or end that process", storage.ErrUnavailable))
	defer cancel()
	return waitForFileLock(ctx, e.lockPath("setup"))
}

func (e *engine) connect() (*sql.DB, error) {
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(e.path), "/"), RawQuery: url.Values{
		"mode":    {"rw"},
		"_txlock": {"immediate"},
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", e.busyTimeout.Milliseconds()), "synchronous(normal)", "foreign_keys(on)"},
	}.Encode()}
	connector, err := sqlite.NewConnector(dsn.String())
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(12)
	pool.SetMaxIdleConns(12)
	pool.SetConnMaxIdleTime(time.Minute)
	return pool, nil
}

// ready reports whether the file can be used as it is.
func (e *engine) ready(ctx context.Context) (bool, error) {
	var (
		objects, versioned int
		journal            string
	)
	err := e.pool.QueryRowContext(ctx, `SELECT count(*), count(*) FILTER (WHERE name = ?), (SELECT * FROM pragma_journal_mode) FROM sqlite_schema`, sqlstore.VersionTable).Scan(&objects, &versioned, &journal)
	if err != nil || objects == 0 {
		return false, err
	}
	if versioned == 0 {
		return false, errors.New("it is another program's SQLite database; name a different file")
	}
	upToDate, err := sqlstore.UpToDate(ctx, e.pool, sqlstore.SQLite)
	return upToDate && journal == "wal", err
}

// configureFile applies the settings that are stored in the database file.
func (e *engine) configureFile(ctx context.Context) error {
	info, err := os.Stat(e.path)
	if err != nil {
		return err
	}
	var journal string
	err = retryBusy(time.Now().Add(e.busyTimeout), func() error {
		if info.Size() == 0 {
			// An empty file has nothing to lose, so skip the journal. That takes one sync
			// instead of the six that two journalled writes need.
			_, err := e.pool.ExecContext(ctx, `
				PRAGMA journal_mode = memory; PRAGMA synchronous = off; PRAGMA auto_vacuum = incremental;
				PRAGMA synchronous = normal; PRAGMA journal_mode = wal`)
			if err != nil {
				return err
			}
		}
		return e.pool.QueryRowContext(ctx, `PRAGMA journal_mode = wal`).Scan(&journal)
	})
	if err == nil && journal != "wal" {
		return errors.New("its file system cannot hold a write-ahead log; keep the database on a local disk")
	}
	return err
}

func (e *engine) Dialect() string   { return sqlstore.SQLite }
func (e *engine) SQL() *sql.DB      { return e.pool }
func (e *engine) CheckLocks() error { return nil } // file locks do not expire

func (e *engine) HostPaths() []string {
	return []string{e.path, e.path + "-wal", e.path + "-shm", e.path + "-journal", e.lockPath("")}
}

func (e *engine) Read(_ context.Context, fn func(sqlstore.Querier) error) error {
	if e.closed.Load() {
		return storage.ErrClosed
	}
	return e.Explain(fn(e.readers))
}

func (e *engine) Write(ctx context.Context, fn func(sqlstore.Querier) error) error {
	return e.write(ctx, &job{fn: fn})
}

func (e *engine) WriteSynced(ctx context.Context, fn func(sqlstore.Querier) error) error {
	return e.write(ctx, &job{fn: fn, sync: true})
}

func (e *engine) write(ctx context.Context, j *job) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return e.Explain(e.writer.do(j))
}

// Compact moves free pages to the end of the file and truncates it, in batches.
func (e *engine) Compact(ctx context.Context) error {
	for before, after := 1, 0; after < before; {
		err := e.Write(ctx, func(tx sqlstore.Querier) error {
			if err := tx.QueryRowContext(ctx, `PRAGMA freelist_count`).Scan(&before); err != nil {
				return err
			}
			if _, err := tx.ExecContext(ctx, `PRAGMA incremental_vacuum(512)`); err != nil {
				return err
			}
			return tx.QueryRowContext(ctx, `PRAGMA freelist_count`).Scan(&after)
		})
		if err != nil {
			return err
		}
	}
	return e.Explain(e.writer.checkpoint())
}

func (e *engine) Close() error {
	if e.closed.Swap(true) {
		return nil
	}
	defer e.liveness.close()
	return e.Explain(errors.Join(e.writer.close(), e.pool.Close()))
}

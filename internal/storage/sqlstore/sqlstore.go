// Package sqlstore implements [storage.DB] on SQL. It holds the code that SQLite
// and PostgreSQL share, and an [Engine] supplies the rest.
//
// Statements number their parameters $1, $2 and so on in both dialects. Text
// from users is passed and scanned as [storage.Text].
package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"log/slog"
	"sync"

	"github.com/paddock/paddock/internal/storage"
)

// The dialects, which also name the folders of migrations.
const (
	SQLite   = "sqlite"
	Postgres = "postgres"
)

// A Querier runs statements, as a [sql.Tx] does.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// An Engine is the part of a database that is specific to its dialect.
type Engine interface {
	Dialect() string
	// SQL returns the pool of connections. Writes go through Write instead.
	SQL() *sql.DB
	// HostPaths returns the files and folders of this machine that the database uses.
	HostPaths() []string

	// Read calls fn, and retries it during a short outage. The error is passed
	// through Explain.
	Read(ctx context.Context, fn func(Querier) error) error
	// Write runs fn in a transaction and passes the error through Explain. It may
	// call fn again after a rollback, and may call it on another goroutine. Other
	// writers wait for fn, so fn must do nothing but use its Querier.
	Write(ctx context.Context, fn func(Querier) error) error
	// WriteSynced is like Write, but the commit also survives a power loss.
	WriteSynced(ctx context.Context, fn func(Querier) error) error
	// Explain turns a driver's error into one that names the cause and the fix, and
	// that wraps an error of package storage if one applies. It returns other errors
	// unchanged.
	Explain(err error) error

	// Acquire also seals any audit records that a dead holder left unsealed. The
	// Token of the lease is a [*LeaseHandle].
	Acquire(ctx context.Context, thread string) (*storage.Lease, error)
	Leased(ctx context.Context, thread string) (bool, error)
	Commit(ctx context.Context, lease *storage.Lease, batch *storage.Batch) error
	Seal(ctx context.Context, lease *storage.Lease) error
	Release(ctx context.Context, lease *storage.Lease) error
	Lock(ctx context.Context, name string) (unlock func(), err error)
	// CheckLocks returns an error if a lock has expired before this process released it.
	CheckLocks() error
	// Compact reclaims the space of deleted rows.
	Compact(ctx context.Context) error
	Close() error
}

// A DB is an open SQL database.
type DB struct {
	Engine
	// NewPeers, if not nil, connects a server to the others on this database.
	NewPeers func(PeriodicTask, *slog.Logger) Peers
}

var _ storage.DB = (*DB)(nil)

// A LeaseHandle is the state that an engine keeps for a lease.
type LeaseHandle struct {
	Key int64 // of the thread's row
	// Mutex serialises the lease's commits and its release, and guards the fields below.
	sync.Mutex
	Released bool
	State    any // private to the engine
}

// LockLease locks and returns the handle of a lease. It returns nil if the
// lease has been released.
func LockLease(lease *storage.Lease) *LeaseHandle {
	handle, ok := lease.Token.(*LeaseHandle)
	if !ok {
		return nil
	}
	handle.Lock()
	if handle.Released {
		handle.Unlock()
		return nil
	}
	return handle
}

// Affected runs a statement and returns the number of rows that it changed.
func Affected(ctx context.Context, q Querier, query string, args ...any) (int64, error) {
	result, err := q.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// forPostgres returns sql on PostgreSQL and "" on SQLite. It is mostly used for
// locking clauses, which SQLite does not need because it has a single writer.
func (db *DB) forPostgres(sql string) string {
	if db.Dialect() == Postgres {
		return sql
	}
	return ""
}

func orNotFound(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return storage.ErrNotFound
	}
	return err
}

// all returns the rows of a query.
func all[T any](ctx context.Context, db *DB, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	var items []T
	err := db.Read(ctx, func(q Querier) error {
		items = items[:0]
		rows, err := q.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			item, err := scan(rows)
			if err != nil {
				return err
			}
			items = append(items, item)
		}
		return rows.Err()
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

// pageRows is the LIMIT of the queries that paged runs.
const pageRows = 128

// paged yields the items of successive pages until a page is short. It passes
// page the last item so far. No connection is held while the caller's loop runs.
func paged[T any](start T, page func(last T) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for last := start; ; {
			items, err := page(last)
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, last = range items {
				if !yield(last, nil) {
					return
				}
			}
			if len(items) < pageRows {
				return
			}
		}
	}
}

func scanText(rows *sql.Rows) (string, error) {
	var text storage.Text
	err := rows.Scan(&text)
	return string(text), err
}

// From returns db as a SQL database, or nil if it is not one.
func From(db storage.DB) *DB {
	sqlDB, _ := db.(*DB)
	return sqlDB
}

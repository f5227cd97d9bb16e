// Package sqlstore is a [storage.DB] on SQL. It holds what SQLite and
// PostgreSQL have in common; an [Engine] supplies the rest.
//
// Statements number their parameters $1, $2 and so on in both dialects. Text
// from users goes in and out as [storage.Text].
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

// An Engine is the part of a database that is particular to its dialect.
type Engine interface {
	Dialect() string
	// SQL returns the pool of connections. Writes go through Write instead.
	SQL() *sql.DB
	// HostPaths returns the files and folders of this machine that the database uses.
	HostPaths() []string

	// Read calls fn, again if a short outage fails it, and explains its error.
	Read(ctx context.Context, fn func(Querier) error) error
	// Write runs fn in a transaction and explains its error. Fn may be run again
	// after a rollback, or on another goroutine. It holds up other writers, so
	// it must do nothing but use its Querier.
	Write(ctx context.Context, fn func(Querier) error) error
	// WriteSynced is Write for what must survive a power loss too.
	WriteSynced(ctx context.Context, fn func(Querier) error) error
	// Explain gives a driver's error its cause, its mend and, where one fits,
	// a sentinel of package storage. It returns other errors unchanged.
	Explain(err error) error

	// Acquire also seals what a dead holder left unsealed. Its lease's Token is a [*Hold].
	Acquire(ctx context.Context, thread string) (*storage.Lease, error)
	Commit(ctx context.Context, lease *storage.Lease, batch *storage.Batch) error
	Release(ctx context.Context, lease *storage.Lease) error
	Lock(ctx context.Context, name string) (unlock func(), err error)
	// CheckLocks fails while this process believes that it holds a lock that has expired.
	CheckLocks() error
	// Compact gives back the space of deleted rows.
	Compact(ctx context.Context) error
	Close() error
}

// A DB is an open SQL database.
type DB struct {
	Engine
	// NewPeers, if set, is how servers on this database reach one another.
	NewPeers func(PeriodicTask, *slog.Logger) Peers
}

var _ storage.DB = (*DB)(nil)

// A Hold is a database's own record of a lease.
type Hold struct {
	Key int64 // of the thread's row
	// Mutex orders the lease's commits and its release, and guards the rest.
	sync.Mutex
	Released bool
	State    any // the engine's
}

// Holding locks and returns a lease's Hold, or returns nil if the lease has ended.
func Holding(lease *storage.Lease) *Hold {
	hold, ok := lease.Token.(*Hold)
	if !ok {
		return nil
	}
	hold.Lock()
	if hold.Released {
		hold.Unlock()
		return nil
	}
	return hold
}

// Affected runs a statement and returns the number of rows that it changed.
func Affected(ctx context.Context, q Querier, query string, args ...any) (int64, error) {
	result, err := q.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// forPostgres returns SQL that locks, which SQLite's single writer has no need of.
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

// paged yields what page returns, passing it the last item so far, until a
// page is short. No connection is held while the caller's loop runs.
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

// Package pgengine is the PostgreSQL engine of package sqlstore.
package pgengine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// DefaultLease is how long an unresponsive process keeps its threads and locks.
const DefaultLease = 10 * time.Second

const (
	defaultConnections = 16
	connectTimeout     = 5 * time.Second
	transactionTimeout = 5 * time.Minute
	// cancelGrace is how long a cancelled statement may take to finish. Aborting it
	// closes the connection, and clients cancel most under load, when opening new
	// connections costs most.
	cancelGrace = time.Second
)

type engine struct {
	lease time.Duration
	pool  *pgxpool.Pool
	sql   *sql.DB
	// heartbeatPool has one connection that only heartbeats use, so that load on the
	// main pool cannot delay them.
	heartbeatPool *pgxpool.Pool
	closed        atomic.Bool

	starting storage.Locks
	session  atomic.Pointer[session]
	leased   sync.Map // the ids of the threads that this engine holds
	locks    storage.Locks
	locked   sync.Map // the session of each lock that this engine holds, by name
}

var _ sqlstore.Heartbeater = (*engine)(nil)

// Open connects to a database, and creates or upgrades its schema as needed.
func Open(ctx context.Context, url string, lease time.Duration) (*sqlstore.DB, error) {
	config, err := configure(url, lease)
	if err != nil {
		return nil, err
	}
	heartbeatConfig := config.Copy()
	heartbeatConfig.MaxConns, heartbeatConfig.MinConns, heartbeatConfig.MinIdleConns = 1, 0, 0
	config.ConnConfig.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.DeadlineContextWatcherHandler{Conn: conn.Conn(), DeadlineDelay: cancelGrace}
	}

	e := &engine{lease: lease}
	if e.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, err
	}
	if e.heartbeatPool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), heartbeatConfig); err != nil {
		e.pool.Close()
		return nil, err
	}
	e.sql = stdlib.OpenDBFromPool(e.pool)
	if err := e.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("opening PostgreSQL: %w", e.Explain(err)), e.Close())
	}
	return &sqlstore.DB{Engine: e}, nil
}

// Pool returns the connections of a database that [Open] returned, or nil for any other.
func Pool(db *sqlstore.DB) *pgxpool.Pool {
	if e, ok := db.Engine.(*engine); ok {
		return e.pool
	}
	return nil
}

func configure(url string, lease time.Duration) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's error quotes the address, and cannot always find the password in a broken one.
		return nil, errors.New("the PostgreSQL address is not valid: write postgres://user:password@host:5432/database, percent-encode any special characters, and check its options and the files that they name")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "paddock"
	}
	config.ConnConfig.DialFunc = dialer(lease).DialContext
	// By default, a connection is tested after one idle second, which would double the
	// statements of every poll and renewal. Those are retried if it has broken.
	config.ShouldPing = func(_ context.Context, conn pgxpool.ShouldPingParams) bool { return conn.IdleDuration > lease/3 }
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// The server rolls back a frozen client's transaction within half a lease, so a
		// lock wait longer than a lease is caused by another program, and times out.
		// Commits are synchronous whatever the server's default, so that no acknowledged
		// commit is lost.
		_, err := conn.Exec(ctx, fmt.Sprintf(`
			SET idle_in_transaction_session_timeout = %d;
			SET default_transaction_isolation = 'read committed';
			SELECT set_config('lock_timeout', '%d', false) WHERE current_setting('lock_timeout') = '0';
			SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`,
			(lease/2).Milliseconds(), lease.Milliseconds()))
		return err
	}
	return config, nil
}

// dialer returns a dialer whose connections fail once the server's machine has
// been silent for about timeout. Otherwise they would hang for many minutes
// after a failover.
func dialer(timeout time.Duration) *net.Dialer {
	return &net.Dialer{
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: timeout / 2, Interval: timeout / 10, Count: 5},
		Control:         limitRetransmission(timeout),
	}
}

func (e *engine) migrate(ctx context.Context) error {
	var (
		schema    sql.NullString
		versioned bool
	)
	err := e.sql.QueryRowContext(ctx, `SELECT current_schema(), EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1)`, sqlstore.VersionTable).Scan(&schema, &versioned)
	if err != nil {
		return err
	}
	if !schema.Valid {
		return errors.New("no schema of the search_path exists for this user; create one")
	}
	if versioned {
		if upToDate, err := sqlstore.UpToDate(ctx, e.sql, sqlstore.Postgres); err != nil || upToDate {
			return err
		}
	}

	locker, err := lock.NewPostgresSessionLocker(
		lock.WithLockID(int64(crc32.ChecksumIEEE([]byte("paddock "+schema.String)))),
		lock.WithLockTimeout(1, 300))
	if err != nil {
		return err
	}
	// The lock belongs to a connection, so the server must close a frozen connection.
	db := stdlib.OpenDB(*e.pool.Config().ConnConfig, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET idle_session_timeout = '10s'; SET idle_in_transaction_session_timeout = '10s'`)
		return err
	}))
	defer db.Close()
	return sqlstore.Migrate(ctx, db, sqlstore.Postgres, goose.WithSessionLocker(locker))
}

func (e *engine) Dialect() string     { return sqlstore.Postgres }
func (e *engine) SQL() *sql.DB        { return e.sql }
func (e *engine) HostPaths() []string { return nil }

func (e *engine) Read(ctx context.Context, fn func(sqlstore.Querier) error) error {
	return e.retry(ctx, func() error { return fn(e.sql) })
}

func (e *engine) WriteSynced(ctx context.Context, fn func(sqlstore.Querier) error) error {
	return e.Write(ctx, fn)
}

func (e *engine) Write(ctx context.Context, fn func(sqlstore.Querier) error) error {
	var commitErr error // not retried, since the commit may have succeeded
	err := e.retry(ctx, func() error {
		conn, err := e.sql.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		// Cancelling must not abort a COMMIT.
		txCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transactionTimeout)
		defer cancel()
		tx, err := conn.BeginTx(txCtx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if err := fn(tx); err != nil {
			return err
		}
		commitErr = tx.Commit()
		return nil
	})
	if err != nil {
		return err
	}
	return e.Explain(commitErr)
}

// retry calls op until it succeeds or fails with a permanent error, for as long
// as a lease would survive the outage. It must be safe to repeat op.
func (e *engine) retry(ctx context.Context, op func() error) error {
	deadline := time.Now().Add(e.validFor())
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if e.closed.Load() {
			return storage.ErrClosed
		}
		err := op()
		if !isTransient(err) || time.Now().After(deadline) || !sleep(ctx, pause) {
			return e.Explain(err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Compact makes the space of deleted rows reusable, and returns the free space
// at the end of each table to the system. It does not block other writers.
func (e *engine) Compact(ctx context.Context) error {
	return e.retry(ctx, func() error {
		_, err := e.pool.Exec(ctx, `VACUUM (SKIP_LOCKED) contents, chunks, thread_contents, entries`)
		return err
	})
}

func (e *engine) Close() error {
	if e.closed.Swap(true) {
		return nil
	}
	e.endSession()
	err := e.sql.Close()
	e.heartbeatPool.Close()
	e.pool.Close()
	return err
}

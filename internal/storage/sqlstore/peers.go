package sqlstore

import (
	"context"
	"log/slog"
	"time"
)

// Peers connects a server to the other servers that use its database.
type Peers interface {
	// Wake sends topic to the other servers at the given time, or now if at is zero.
	// It does not block. The topic may be lost or delivered more than once.
	Wake(topic string, at time.Time)
	// Listen calls woken with each topic that arrives, until ctx is done. Meanwhile
	// this server may be chosen to run the periodic task.
	Listen(ctx context.Context, woken func(topic string))
}

// A PeriodicTask is work that one server does at intervals on behalf of all. It
// must be safe for two servers to run it at once.
type PeriodicTask struct {
	Every time.Duration
	// AtStart makes the task also run at startup, before the first interval.
	AtStart bool
	Do      func(context.Context) error
}

// Join returns the server's connection to its peers. If the database does not
// support peers, the result receives no topics and runs task itself.
func (db *DB) Join(task PeriodicTask, logger *slog.Logger) Peers {
	if db.NewPeers == nil {
		return singleNode{task, logger}
	}
	return db.NewPeers(task, logger)
}

// A Heartbeater is an [Engine] that keeps a dedicated connection for heartbeats.
type Heartbeater interface {
	Heartbeat(ctx context.Context, statement string, args ...any) error
}

// Heartbeat runs a statement that records that this process is alive. If the
// engine is a [Heartbeater], the statement does not wait for a free connection.
func (db *DB) Heartbeat(ctx context.Context, statement string, args ...any) error {
	if engine, ok := db.Engine.(Heartbeater); ok {
		return engine.Heartbeat(ctx, statement, args...)
	}
	return db.Write(ctx, func(tx Querier) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	})
}

// singleNode implements Peers for a server that has none.
type singleNode struct {
	task   PeriodicTask
	logger *slog.Logger
}

func (singleNode) Wake(string, time.Time) {}

func (s singleNode) Listen(ctx context.Context, _ func(string)) {
	ticker := time.NewTicker(s.task.Every)
	defer ticker.Stop()
	for due := s.task.AtStart; ; due = true {
		if due {
			if err := s.task.Do(ctx); err != nil && ctx.Err() == nil {
				s.logger.Warn("cleaning up the database failed, and will be tried again", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

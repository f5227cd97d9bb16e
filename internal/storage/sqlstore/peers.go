package sqlstore

import (
	"context"
	"log/slog"
	"time"
)

// Peers joins a server to the others on its database.
type Peers interface {
	// Wake asks for topic to reach the others, not before a time that may be
	// zero. It does not block, and the topic may be lost or repeated.
	Wake(topic string, at time.Time)
	// Listen passes topics to woken, and takes a share of the chore, until ctx ends.
	Listen(ctx context.Context, woken func(topic string))
}

// A PeriodicTask is periodic work that one server does for all. It must be safe to do twice at once.
type PeriodicTask struct {
	Every time.Duration
	// AtStart asks for it to be done without first waiting for a period.
	AtStart bool
	Do      func(context.Context) error
}

// Join returns the means to work with other servers, if the database has any.
func (db *DB) Join(chore PeriodicTask, logger *slog.Logger) Peers {
	if db.NewPeers == nil {
		return solitary{chore, logger}
	}
	return db.NewPeers(chore, logger)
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

// A solitary server hears nobody, and does the chore itself.
type solitary struct {
	chore  PeriodicTask
	logger *slog.Logger
}

func (solitary) Wake(string, time.Time) {}

func (s solitary) Listen(ctx context.Context, _ func(string)) {
	ticker := time.NewTicker(s.chore.Every)
	defer ticker.Stop()
	for due := s.chore.AtStart; ; due = true {
		if due {
			if err := s.chore.Do(ctx); err != nil && ctx.Err() == nil {
				s.logger.Warn("tidying the database failed, and will be tried again", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

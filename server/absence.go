package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// Only a request can show that [Config.Authenticate] still accepts a user. The server
// therefore records when it last saw each one, and pauses the crons of those who stay away.
const (
	maxAbsence = 30 * 24 * time.Hour
	// visitInterval is how often a server records the same user.
	visitInterval = time.Hour
)

// noteVisit records that a user has made a request. A failure does not fail the request.
func (s *Server) noteVisit(ctx context.Context, name string) {
	if s.cfg.Authenticate == nil || name == "" {
		return
	}
	if last, ok := s.visits.Load(name); ok && time.Since(last.(time.Time)) < visitInterval {
		return
	}
	s.visits.Store(name, time.Now())
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	if err := s.recordVisit(ctx, name); err != nil {
		s.visits.Delete(name)
		s.cfg.Logger.Warn("recording a user's visit failed", "user", name, "error", err)
	}
}

func (s *Server) recordVisit(ctx context.Context, name string) error {
	return s.db.Write(ctx, func(tx sqlstore.Querier) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO server_users (name, seen) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET seen = excluded.seen`,
			storage.Text(name), storage.Now().UnixMicro())
		return err
	})
}

// checkCronOwner returns an error if the owner of a cron may no longer have access.
func (s *Server) checkCronOwner(ctx context.Context, name string) error {
	switch {
	case name == "" || s.guard.hasKey(name):
		return nil
	case s.cfg.Authenticate == nil:
		return fmt.Errorf("its owner, %q, has no key any more", name)
	}
	seen, err := sqlstore.One(ctx, s.db, sqlstore.Column[int64], `SELECT seen FROM server_users WHERE name = $1`, storage.Text(name))
	if errors.Is(err, storage.ErrNotFound) {
		return s.recordVisit(ctx, name) // the cron is older than the records, so the absence counts from now
	}
	if last := time.UnixMicro(seen).UTC(); err == nil && time.Since(last) > maxAbsence {
		return fmt.Errorf("it is paused until its owner, %q, signs in again; they were last seen on %s", name, last.Format(time.DateOnly))
	}
	return err
}

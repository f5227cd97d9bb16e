// Package postgres keeps a Paddock store in PostgreSQL 14 or later, for any
// number of processes on any number of machines.
//
// A process that dies or freezes loses its threads after ten seconds. Runs
// ride out a restart of the database that takes a few.
package postgres

import (
	"context"
	"log/slog"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgengine"
	"github.com/paddock/paddock/internal/storage/sqlstore/riverqueue"
	"github.com/paddock/paddock/store"
)

// Open connects to the database at a URL such as
// postgres://user@host/paddock. Its tables are created or upgraded in the
// first schema of the search path, which Paddock should have to itself; newer
// tables are refused.
//
// The URL may set search_path, and pool_max_conns (16 by default; one more
// connection renews leases, and a server listens on two more). A connection
// pooler must be in session mode.
func Open(ctx context.Context, url string) (*store.Store, error) {
	db, err := pgengine.Open(ctx, url, pgengine.DefaultLease)
	if err != nil {
		return nil, err
	}
	db.NewPeers = func(chore sqlstore.PeriodicTask, logger *slog.Logger) sqlstore.Peers {
		return riverqueue.New(db, chore, logger)
	}
	return (*store.Store)(storage.NewHandle(db)), nil
}

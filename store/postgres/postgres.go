// Package postgres keeps a Paddock store in PostgreSQL 14 or later, for any
// number of processes on any number of machines.
//
// A process that dies or freezes loses its threads after ten seconds. Runs
// survive a restart of the database that takes a few seconds.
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

// Open connects to the database at a URL such as postgres://user@host/paddock.
// It creates or upgrades Paddock's tables in the first schema of the search
// path, which should hold nothing else. It returns an error if a newer Paddock
// has upgraded the tables.
//
// The URL may set search_path and pool_max_conns. The pool has 16 connections by
// default. One more connection renews leases, and a server listens on two more.
// A connection pooler must be in session mode.
func Open(ctx context.Context, url string) (*store.Store, error) {
	db, err := pgengine.Open(ctx, url, pgengine.DefaultLease)
	if err != nil {
		return nil, err
	}
	db.NewPeers = func(task sqlstore.PeriodicTask, logger *slog.Logger) sqlstore.Peers {
		return riverqueue.New(db, task, logger)
	}
	return (*store.Store)(storage.NewHandle(db)), nil
}

// Package sqlite keeps a Paddock store in one file, with no server to run.
//
// Several processes on one machine, such as a command and a server, may use
// the file at once. It must be on a local disk.
package sqlite

import (
	"context"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore/liteengine"
	"github.com/paddock/paddock/store"
)

// Open opens the store in the file at path. If the file or its folders are
// missing, Open creates them, accessible only to their owner. It upgrades an
// older schema, and returns an error for a newer one.
func Open(ctx context.Context, path string) (*store.Store, error) {
	db, err := liteengine.Open(ctx, path, liteengine.DefaultBusyTimeout)
	if err != nil {
		return nil, err
	}
	return (*store.Store)(storage.NewHandle(db)), nil
}

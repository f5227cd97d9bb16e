package main

import (
	"context"
	"strings"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// reportDamage reads the whole database, or as much as time allows, and reports the outcome
// under the database's description.
func (d *doctor) reportDamage(ctx context.Context, db storage.DB, description string) {
	unfinished, err := sqlstore.From(db).Check(ctx)
	if len(unfinished) == 0 {
		d.report("database", description, err)
		return
	}
	d.print("warn", "database", description+" has no damage in what was read, but time ran out for its "+
		strings.Join(unfinished, ", ")+"; paddock doctor --full reads all of it")
}

// reportUnsettled warns of changes that may be only partly applied.
func (d *doctor) reportUnsettled(ctx context.Context, db storage.DB) {
	threads, _ := db.Threads(ctx, storage.ThreadQuery{Unsettled: true}) // reportDamage reports a database that cannot be read
	for _, thread := range threads {
		d.print("warn", "database", unsettledWarning(thread.ID))
	}
}

package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/storage"
)

// reportWebhooks warns of each webhook whose deliveries are failing. It sends nothing.
func (d *doctor) reportWebhooks(ctx context.Context, outbox storage.Outbox) {
	backlogs, _ := outbox.Backlogs(ctx) // reportDamage reports a database that cannot be read
	for _, b := range backlogs {
		if b.Failing > 0 {
			d.print("warn", "webhooks", fmt.Sprintf("%s has not received %s, the oldest from %s: %s; paddock serve retries each for three days",
				b.Name, term.Plural(b.Waiting, "event"), humanize.Time(b.Oldest), b.Cause))
		}
	}
}

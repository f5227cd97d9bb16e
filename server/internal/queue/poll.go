package queue

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// poll asks in one statement whether anything needs doing, and wakes the loops that do it.
// It is all that an idle queue sends to the database.
func (q *Queue) poll(ctx context.Context) error {
	type found struct{ work, ours, orphans bool }
	f, err := sqlstore.One(ctx, q.DB, func(row sqlstore.Scanner) (f found, err error) {
		err = row.Scan(&f.work, &f.ours, &f.orphans)
		return f, err
	}, `SELECT EXISTS (SELECT 1 FROM server_runs WHERE `+requeued+` AND `+servedHere+`)
			OR EXISTS (SELECT 1 FROM server_runs WHERE `+nextInLane+` AND `+servedHere+`)
			OR EXISTS (SELECT 1 FROM server_crons WHERE due <= $2 AND `+servedHere+`),
		EXISTS (SELECT 1 FROM server_runs WHERE status = 'running' AND worker = $3),
		EXISTS (SELECT 1 FROM server_runs WHERE `+q.orphaned("$3", "$4")+`)`,
		q.agents, now(), q.id, q.heartbeatTimeout().Microseconds())
	q.trackHealth(err == nil)
	if f.work {
		q.work.raise()
	}
	if f.ours || q.Active() > 0 {
		q.check.raise()
	}
	if f.orphans {
		q.orphans.raise()
	}
	return err
}

// pollInterval is longer where a [Waker] announces work, since a poll then finds only what
// a lost wake-up or a dead instance has left.
func (q *Queue) pollInterval() time.Duration {
	if q.DB.NewPeers != nil {
		return 2 * q.Poll
	}
	return q.Poll
}

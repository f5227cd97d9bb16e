// Package riverqueue joins the servers that share a PostgreSQL database.
//
// What is due now travels by NOTIFY. What is due later, such as a delayed run
// or a cron's next firing, is a River job, which outlives the server that asked
// and is retried if it fails; so is the periodic chore. All of it only saves
// time: runs are rows of package queue, which polls for them, and a dead
// worker is noticed by its thread's lease, far sooner than River would.
package riverqueue

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgengine"
)

const (
	// maxUnsent bounds the hints that wait for a slow database.
	maxUnsent = 10_000
	// patience is how long one statement may take.
	patience = 5 * time.Second
)

type peers struct {
	db     *sqlstore.DB
	pool   *pgxpool.Pool
	chore  sqlstore.PeriodicTask
	logger *slog.Logger
	id     string

	topics *outbox[string]
	alarms *outbox[alarm]
}

// New implements [sqlstore.DB.NewPeers] for a database from [pgengine.Open].
func New(db *sqlstore.DB, chore sqlstore.PeriodicTask, logger *slog.Logger) sqlstore.Peers {
	return &peers{
		db: db, pool: pgengine.Pool(db), chore: chore, logger: logger, id: rand.Text(),
		topics: newOutbox[string](), alarms: newOutbox[alarm](),
	}
}

func (p *peers) Wake(topic string, at time.Time) {
	if at.After(time.Now()) {
		p.alarms.put(newAlarm(topic, at))
	} else {
		p.topics.put(topic)
	}
}

func (p *peers) Listen(ctx context.Context, woken func(topic string)) {
	var loops sync.WaitGroup
	loops.Go(func() { p.send(ctx) })
	loops.Go(func() {
		p.persist(ctx, "listening to other servers", func() error { return p.receive(ctx, woken) })
	})
	loops.Go(func() { p.persist(ctx, "starting River", func() error { return p.schedule(ctx) }) })
	loops.Wait()
}

// persist restarts work whenever it fails, until ctx ends. It logs once a minute at most.
func (p *peers) persist(ctx context.Context, doing string, work func() error) {
	var logged time.Time
	for {
		err := work()
		if ctx.Err() != nil {
			return
		}
		if time.Since(logged) > time.Minute {
			p.logger.Warn(doing+" failed, and will be tried again", "error", p.db.Explain(err))
			logged = time.Now()
		}
		if sleep(ctx, 500*time.Millisecond) != nil {
			return
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// An outbox is a set of hints to send, so that a burst costs one statement.
type outbox[T comparable] struct {
	mu     sync.Mutex
	unsent map[T]bool
	filled chan struct{}
}

func newOutbox[T comparable]() *outbox[T] {
	return &outbox[T]{unsent: map[T]bool{}, filled: make(chan struct{}, 1)}
}

func (o *outbox[T]) put(hint T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.unsent) < maxUnsent {
		o.unsent[hint] = true
	}
	select {
	case o.filled <- struct{}{}:
	default:
	}
}

// wait takes the hints once there are some, or those that are left once ctx has ended.
func (o *outbox[T]) wait(ctx context.Context) []T {
	select {
	case <-ctx.Done():
	case <-o.filled:
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	defer clear(o.unsent)
	return slices.Collect(maps.Keys(o.unsent))
}

// Package riverqueue connects the servers that share a PostgreSQL database.
//
// A wake-up that is due now is sent with NOTIFY. One that is due later, for a
// delayed run or a cron, is a River job, so it survives the server that
// requested it and is retried if it fails. The periodic task is a River job too.
//
// Wake-ups only reduce latency. The runs themselves are rows that package queue
// polls for. A dead worker is detected through its thread's lease, much sooner
// than River would detect it.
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
	// maxUnsent limits the wake-ups that are buffered while the database is slow.
	maxUnsent = 10_000
	// statementTimeout is how long one statement may take.
	statementTimeout = 5 * time.Second
)

type peers struct {
	db     *sqlstore.DB
	pool   *pgxpool.Pool
	task   sqlstore.PeriodicTask
	logger *slog.Logger
	id     string

	topics *outbox[string]
	alarms *outbox[alarm]
}

// New implements [sqlstore.DB.NewPeers] for a database from [pgengine.Open].
func New(db *sqlstore.DB, task sqlstore.PeriodicTask, logger *slog.Logger) sqlstore.Peers {
	return &peers{
		db: db, pool: pgengine.Pool(db), task: task, logger: logger, id: rand.Text(),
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
		p.keepRunning(ctx, "listening to other servers", func() error { return p.receive(ctx, woken) })
	})
	loops.Go(func() { p.keepRunning(ctx, "starting River", func() error { return p.schedule(ctx) }) })
	loops.Wait()
}

// keepRunning restarts work whenever it fails, until ctx ends. It logs once a minute at most.
func (p *peers) keepRunning(ctx context.Context, doing string, work func() error) {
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

// An outbox collects wake-ups, so that a burst of them is sent in one statement.
type outbox[T comparable] struct {
	mu     sync.Mutex
	unsent map[T]bool
	filled chan struct{}
}

func newOutbox[T comparable]() *outbox[T] {
	return &outbox[T]{unsent: map[T]bool{}, filled: make(chan struct{}, 1)}
}

func (o *outbox[T]) put(item T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.unsent) < maxUnsent {
		o.unsent[item] = true
	}
	select {
	case o.filled <- struct{}{}:
	default:
	}
}

// wait blocks until the outbox has items or ctx is done, then removes and
// returns the items.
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

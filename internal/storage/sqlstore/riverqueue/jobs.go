package riverqueue

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	// An alarm's job starts this early and sleeps the rest, because River
	// promotes scheduled jobs every five seconds and then polls every second.
	headStart = 7 * time.Second
	// Alarms are rounded up to a grain, so that many runs share one job.
	grain = 25 * time.Millisecond
	// jobLimit is the longest that the chore may take.
	jobLimit = time.Hour
)

// An alarm is the job of waking every server at a time.
type alarm struct {
	Topic string `json:"topic"`
	At    int64  `json:"at"` // Unix milliseconds
}

func newAlarm(topic string, at time.Time) alarm {
	return alarm{topic, at.Add(grain - 1).Truncate(grain).UnixMilli()}
}

func (alarm) Kind() string { return "paddock_alarm" }

func (a alarm) insertion() river.InsertManyParams {
	opts := &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}}
	if start := time.UnixMilli(a.At).Add(-headStart); start.After(time.Now()) {
		opts.ScheduledAt = start
	}
	return river.InsertManyParams{Args: a, InsertOpts: opts}
}

func (p *peers) ring(ctx context.Context, job *river.Job[alarm]) error {
	if err := sleep(ctx, time.Until(time.UnixMilli(job.Args.At))); err != nil {
		return river.JobSnooze(0) // this server is stopping, so another takes over
	}
	return p.notify(ctx, "", job.Args.Topic)
}

type tidying struct{}

func (tidying) Kind() string { return "paddock_tidy" }

// schedule works on River's jobs and adds alarms to them, until ctx ends.
func (p *peers) schedule(ctx context.Context) error {
	driver, logger := riverpgxv5.New(p.pool), slog.New(&troubleOnly{Handler: p.logger.Handler(), running: ctx})
	if err := p.migrate(ctx, driver, logger); err != nil {
		return err
	}
	client, err := river.NewClient(driver, p.riverConfig(logger))
	if err != nil {
		return err
	}
	if err := client.Start(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		p.insert(ctx, client, p.alarms.wait(ctx))
	}
	<-client.Stopped()
	return nil
}

func (p *peers) insert(ctx context.Context, client *river.Client[pgx.Tx], alarms []alarm) {
	var jobs []river.InsertManyParams
	for _, a := range alarms {
		jobs = append(jobs, a.insertion())
	}
	if len(jobs) > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		_, _ = client.InsertMany(ctx, jobs) // polling finds what is lost
	}
}

// migrate takes a lock that River's migrator lacks, for servers that start together.
func (p *peers) migrate(ctx context.Context, driver *riverpgxv5.Driver, logger *slog.Logger) error {
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: logger})
	if err != nil {
		return err
	}
	if state, err := migrator.Validate(ctx, nil); err != nil || state.OK {
		return err
	}
	unlock, err := p.db.Lock(ctx, "river-migrations")
	if err != nil {
		return err
	}
	defer unlock()
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

func (p *peers) riverConfig(logger *slog.Logger) *river.Config {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(p.ring))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[tidying]) error {
		err := p.chore.Do(ctx)
		if err != nil && ctx.Err() == nil {
			p.logger.Warn("tidying the database failed, and will be tried again", "error", err)
		}
		return err
	}))
	// Unique by period and not by state, or a dead server's job would block the next.
	tidy := river.NewPeriodicJob(river.PeriodicInterval(p.chore.Every), func() (river.JobArgs, *river.InsertOpts) {
		return tidying{}, &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByPeriod: p.chore.Every}}
	}, &river.PeriodicJobOpts{RunOnStart: p.chore.AtStart})

	return &river.Config{
		Logger: logger, Workers: workers, PeriodicJobs: []*river.PeriodicJob{tidy},
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2 * int(headStart/grain)}},
		FetchCooldown: grain, MaxAttempts: 5, JobTimeout: jobLimit, RescueStuckJobsAfter: jobLimit + time.Minute,
		CompletedJobRetentionPeriod: jobLimit,
	}
}

// troubleOnly drops River's account of its ordinary work and of being stopped.
// In an outage each of its parts complains at each try, so it passes one line a minute.
type troubleOnly struct {
	slog.Handler
	running context.Context
	minute  atomic.Int64 // of the last line
}

func (h *troubleOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.running.Err() == nil && h.Handler.Enabled(ctx, level)
}

func (h *troubleOnly) Handle(ctx context.Context, record slog.Record) error {
	if minute := record.Time.Unix() / 60; h.minute.Swap(minute) == minute {
		return nil
	}
	record.Message = "River: " + record.Message
	return h.Handler.Handle(ctx, record)
}

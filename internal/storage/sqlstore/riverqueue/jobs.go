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
	// fetchInterval is how often River looks for jobs that it has not been notified of.
	// It promotes scheduled jobs as often, and ahead of their time.
	fetchInterval = 5 * time.Second
	// An alarm's job is scheduled alarmLead early and sleeps until it is due, because
	// River may start it a fetchInterval late.
	alarmLead = fetchInterval + 2*time.Second
	// Alarms are rounded up to alarmResolution, so that many runs share one job.
	alarmResolution = 25 * time.Millisecond
	// jobTimeout is the longest that the periodic task may take.
	jobTimeout = time.Hour
)

// An alarm is a job that sends a topic to every server at a given time.
type alarm struct {
	Topic string `json:"topic"`
	At    int64  `json:"at"` // Unix milliseconds
}

func newAlarm(topic string, at time.Time) alarm {
	return alarm{topic, at.Add(alarmResolution - 1).Truncate(alarmResolution).UnixMilli()}
}

func (alarm) Kind() string { return "paddock_alarm" }

func (a alarm) insertParams() river.InsertManyParams {
	opts := &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}}
	if start := time.UnixMilli(a.At).Add(-alarmLead); start.After(time.Now()) {
		opts.ScheduledAt = start
	}
	return river.InsertManyParams{Args: a, InsertOpts: opts}
}

func (p *peers) fireAlarm(ctx context.Context, job *river.Job[alarm]) error {
	if err := sleep(ctx, time.Until(time.UnixMilli(job.Args.At))); err != nil {
		return river.JobSnooze(0) // this server is stopping, so another takes over
	}
	return p.notify(ctx, "", job.Args.Topic)
}

type cleanupJob struct{}

func (cleanupJob) Kind() string { return "paddock_tidy" }

// schedule runs a River client and inserts alarms as jobs, until ctx is done.
func (p *peers) schedule(ctx context.Context) error {
	driver, logger := riverpgxv5.New(p.pool), slog.New(&throttledHandler{Handler: p.logger.Handler(), running: ctx})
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
		jobs = append(jobs, a.insertParams())
	}
	if len(jobs) > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), statementTimeout)
		defer cancel()
		_, _ = client.InsertMany(ctx, jobs) // if this fails, the queue's polling finds the runs
	}
}

// migrate applies River's migrations. It takes a lock, because servers may start
// together and River's migrator has no lock of its own.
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
	river.AddWorker(workers, river.WorkFunc(p.fireAlarm))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[cleanupJob]) error {
		err := p.task.Do(ctx)
		if err != nil && ctx.Err() == nil {
			p.logger.Warn("cleaning up the database failed, and will be tried again", "error", err)
		}
		return err
	}))
	// Unique by period and not by state, or a dead server's job would block the next.
	cleanup := river.NewPeriodicJob(river.PeriodicInterval(p.task.Every), func() (river.JobArgs, *river.InsertOpts) {
		return cleanupJob{}, &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByPeriod: p.task.Every}}
	}, &river.PeriodicJobOpts{RunOnStart: p.task.AtStart})

	return &river.Config{
		Logger: logger, Workers: workers, PeriodicJobs: []*river.PeriodicJob{cleanup},
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2 * int(alarmLead/alarmResolution)}},
		FetchCooldown: alarmResolution, FetchPollInterval: fetchInterval,
		MaxAttempts: 5, JobTimeout: jobTimeout, RescueStuckJobsAfter: jobTimeout + time.Minute,
		CompletedJobRetentionPeriod: jobTimeout,
	}
}

// throttledHandler filters River's logs. It drops records below warning level,
// and all records during shutdown. It passes at most one record a minute,
// because during an outage every River service logs each failed attempt.
type throttledHandler struct {
	slog.Handler
	running context.Context
	minute  atomic.Int64 // of the last line
}

func (h *throttledHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.running.Err() == nil && h.Handler.Enabled(ctx, level)
}

func (h *throttledHandler) Handle(ctx context.Context, record slog.Record) error {
	if minute := record.Time.Unix() / 60; h.minute.Swap(minute) == minute {
		return nil
	}
	record.Message = "River: " + record.Message
	return h.Handler.Handle(ctx, record)
}

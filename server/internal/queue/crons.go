package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// MaxCrons is the maximum number of crons per owner.
const MaxCrons = 1000

// A Cron starts a run on a schedule. If firings were missed while no instance was up, the
// cron fires once for all of them.
type Cron struct {
	ID    string `json:"id"`
	Owner string `json:"owner,omitempty"`
	Actor string `json:"actor"`
	// Thread is empty if each run gets a thread of its own.
	Thread    string `json:"thread,omitempty"`
	Agent     string `json:"agent"`
	Assistant string `json:"assistant"`

	Schedule string    `json:"schedule"`
	Timezone string    `json:"timezone,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	Enabled  bool      `json:"enabled"`
	// Request is the client's request. The queue stores it without reading it.
	Request json.RawMessage `json:"request"`
	Created time.Time       `json:"created"`
	Updated time.Time       `json:"updated"`
	// Due is the time of the next firing, or zero.
	Due time.Time `json:"-"`
}

// next returns the time of the first firing after the given time, in Unix microseconds. It
// returns nil if the cron will not fire again.
func (c *Cron) next(after time.Time) (*int64, error) {
	zone, err := time.LoadLocation(c.Timezone)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%w: %q is not a time zone that this server knows: use a name such as Europe/Paris", storage.ErrInvalid, c.Timezone)
	}
	if strings.Contains(c.Schedule, "=") {
		return nil, fmt.Errorf(`%w: give the schedule's time zone as "timezone"`, storage.ErrInvalid)
	}
	parser := cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	schedule, err := parser.Parse(c.Schedule)
	if err != nil {
		return nil, fmt.Errorf(`%w: the schedule %q is not in cron's form, such as "30 9 * * 1-5": %w`, storage.ErrInvalid, c.Schedule, err)
	}
	at := schedule.Next(after.In(zone))
	if at.IsZero() {
		return nil, fmt.Errorf("%w: the schedule %q names no day that exists", storage.ErrInvalid, c.Schedule)
	}
	if !c.Enabled || !c.Until.IsZero() && at.After(c.Until) {
		return nil, nil
	}
	return new(at.UnixMicro()), nil
}

func dueTime(column *int64) time.Time {
	if column == nil {
		return time.Time{}
	}
	return time.UnixMicro(*column).UTC()
}

const selectCrons = `SELECT due, data FROM server_crons`

func scanCron(row sqlstore.Scanner) (*Cron, error) {
	var due *int64
	var data []byte
	if err := row.Scan(&due, &data); err != nil {
		return nil, err
	}
	c := &Cron{Due: dueTime(due)}
	return c, json.Unmarshal(data, c)
}

// PutCron updates a cron, or creates it if its Created is zero, and fills in its times.
func (q *Queue) PutCron(ctx context.Context, c *Cron) error {
	c.Updated = storage.Now()
	isNew := c.Created.IsZero()
	if isNew {
		c.Created = c.Updated
	}
	due, err := c.next(c.Updated)
	if err != nil {
		return err
	}
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	err = q.DB.WriteSynced(ctx, func(tx sqlstore.Querier) error {
		if !isNew {
			n, err := sqlstore.Affected(ctx, tx, `UPDATE server_crons SET due = $2, data = $3 WHERE id = $1`, c.ID, due, string(data))
			if err == nil && n == 0 {
				return storage.ErrNotFound
			}
			return err
		}
		var count int
		if err := tx.QueryRowContext(ctx, `SELECT count(*) FROM server_crons WHERE owner = $1`, text(c.Owner)).Scan(&count); err != nil {
			return err
		} else if count >= MaxCrons {
			return fmt.Errorf("%w: a user may have %d crons; delete one first", storage.ErrInvalid, MaxCrons)
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO server_crons (id, owner, thread, agent, due, data) VALUES ($1, $2, nullif($3, ''), $4, $5, $6)`,
			c.ID, text(c.Owner), text(c.Thread), c.Agent, due, string(data))
		return err
	})
	if c.Due = dueTime(due); err == nil && due != nil {
		q.wake(topicWork, c.Due)
	}
	return err
}

// Cron returns an owner's cron, or [storage.ErrNotFound].
func (q *Queue) Cron(ctx context.Context, owner, id string) (*Cron, error) {
	return sqlstore.One(ctx, q.DB, scanCron, selectCrons+` WHERE id = $1 AND owner = $2`, text(id), text(owner))
}

// Crons returns all of an owner's crons.
func (q *Queue) Crons(ctx context.Context, owner string) ([]*Cron, error) {
	return sqlstore.All(ctx, q.DB, scanCron, selectCrons+` WHERE owner = $1 ORDER BY id`, text(owner))
}

// DeleteCron deletes a cron. Runs that the cron has started continue.
func (q *Queue) DeleteCron(ctx context.Context, c *Cron) error {
	return q.DB.WriteSynced(ctx, func(tx sqlstore.Querier) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM server_crons WHERE id = $1`, c.ID)
		return err
	})
}

func (q *Queue) fireCrons(ctx context.Context) error {
	crons, err := sqlstore.All(ctx, q.DB, scanCron, selectCrons+` WHERE due <= $2 AND `+servedHere+` ORDER BY due LIMIT 256`, q.agents, now())
	if err != nil || len(crons) == 0 {
		return err
	}
	if err := q.checkSchema(ctx); err != nil {
		return err
	}
	for _, c := range crons {
		err = errors.Join(err, q.fire(ctx, c))
	}
	return err
}

var errFired = errors.New("another instance has fired the cron")

// fire submits a cron's run and advances its due time in one transaction, so that only one
// instance can do it.
func (q *Queue) fire(ctx context.Context, c *Cron) error {
	due, err := c.next(time.Now())
	if err != nil {
		return err
	}
	advance := func(tx sqlstore.Querier) error {
		n, err := sqlstore.Affected(ctx, tx, `UPDATE server_crons SET due = $3 WHERE id = $1 AND due = $2`, c.ID, c.Due.UnixMicro(), due)
		if err == nil && n == 0 {
			return errFired
		}
		return err
	}
	run, err := q.Fire(ctx, c)
	if err == nil {
		err = q.submit(ctx, run, advance)
	}
	if err != nil && !errors.Is(err, errFired) && !errors.Is(err, ErrStopping) && !errors.Is(err, storage.ErrUnavailable) {
		q.Logger.Warn("a cron's run was refused, and that firing is skipped", "cron", c.ID, "error", err)
		err = q.DB.Write(ctx, advance)
	}
	switch {
	case errors.Is(err, errFired), errors.Is(err, ErrStopping):
		return nil
	case err == nil && due != nil:
		q.wake(topicWork, dueTime(due))
	}
	return err
}

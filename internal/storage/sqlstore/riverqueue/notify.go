package riverqueue

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// channel is named after a table, so that installations in other schemas are not heard.
	channel = `'paddock_' || 'server_runs'::regclass::oid`
	// sendGap lets hints gather, since PostgreSQL commits notifications one at a time.
	sendGap = 5 * time.Millisecond
	// quietLimit is how long the listener trusts a silent connection.
	quietLimit = 15 * time.Second
)

// send notifies the others of topics. The last ones go out after ctx has ended:
// they tell of the runs that a stopping server has handed back.
func (p *peers) send(ctx context.Context) {
	for last := false; !last; _ = sleep(ctx, sendGap) {
		last = ctx.Err() != nil
		if topics := p.topics.wait(ctx); len(topics) > 0 {
			_ = p.notify(context.WithoutCancel(ctx), p.id, topics...) // polling finds what is lost
		}
	}
}

// notify reaches every listener but the sender.
func (p *peers) notify(ctx context.Context, sender string, topics ...string) error {
	payloads := make([]string, len(topics))
	for i, topic := range topics {
		payloads[i] = sender + " " + url.QueryEscape(topic) // a thread's id may hold any byte
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := p.pool.Exec(ctx, `SELECT pg_notify(`+channel+`, payload) FROM unnest($1::text[]) AS payload`, payloads)
	return err
}

// receive listens on a connection of its own until that breaks.
func (p *peers) receive(ctx context.Context, woken func(topic string)) error {
	conn, err := pgx.ConnectConfig(ctx, p.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var name string
	if err := conn.QueryRow(ctx, `SELECT `+channel).Scan(&name); err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, `LISTEN `+pgx.Identifier{name}.Sanitize()); err != nil {
		return err
	}
	for {
		payload, err := nextPayload(ctx, conn)
		if err != nil {
			return err
		}
		sender, escaped, _ := strings.Cut(payload, " ")
		if topic, err := url.QueryUnescape(escaped); err == nil && topic != "" && sender != p.id {
			woken(topic)
		}
	}
}

// nextPayload returns no payload if all is quiet and the connection still answers.
func nextPayload(ctx context.Context, conn *pgx.Conn) (string, error) {
	waiting, cancel := context.WithTimeout(ctx, quietLimit)
	defer cancel()
	notification, err := conn.WaitForNotification(waiting)
	if err == nil {
		return notification.Payload, nil
	}
	if !errors.Is(waiting.Err(), context.DeadlineExceeded) {
		return "", err
	}
	pinging, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return "", conn.Ping(pinging)
}

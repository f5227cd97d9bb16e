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
	// The channel's name includes a table's OID, so that installations in different
	// schemas do not receive each other's notifications.
	channel = `'paddock_' || 'server_runs'::regclass::oid`
	// sendInterval lets topics accumulate, since PostgreSQL commits notifications
	// one at a time.
	sendInterval = 5 * time.Millisecond
	// pingInterval is how long a connection may be silent before the listener pings it.
	pingInterval = 15 * time.Second
)

// send delivers queued topics to the other servers. It sends once more after ctx
// is done, to announce the runs that a stopping server has requeued.
func (p *peers) send(ctx context.Context) {
	for last := false; !last; _ = sleep(ctx, sendInterval) {
		last = ctx.Err() != nil
		if topics := p.topics.wait(ctx); len(topics) > 0 {
			_ = p.notify(context.WithoutCancel(ctx), p.id, topics...) // if this fails, the queue's polling finds the runs
		}
	}
}

// notify sends topics to every listener except sender.
func (p *peers) notify(ctx context.Context, sender string, topics ...string) error {
	payloads := make([]string, len(topics))
	for i, topic := range topics {
		payloads[i] = sender + " " + url.QueryEscape(topic) // a thread's id may hold any byte
	}
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	_, err := p.pool.Exec(ctx, `SELECT pg_notify(`+channel+`, payload) FROM unnest($1::text[]) AS payload`, payloads)
	return err
}

// receive listens on a dedicated connection until the connection fails.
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

// nextPayload waits for a notification. If none arrives within pingInterval, it
// pings the server and returns an empty payload.
func nextPayload(ctx context.Context, conn *pgx.Conn) (string, error) {
	waiting, cancel := context.WithTimeout(ctx, pingInterval)
	defer cancel()
	notification, err := conn.WaitForNotification(waiting)
	if err == nil {
		return notification.Payload, nil
	}
	if !errors.Is(waiting.Err(), context.DeadlineExceeded) {
		return "", err
	}
	pinging, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	return "", conn.Ping(pinging)
}

package pgengine

import "github.com/paddock/paddock/internal/storage"

const commitStatement = `SELECT paddock_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)`

// commitWithOutbox is commitStatement for a batch that starts or ends a pause. It is still
// one statement. If it is sent again, the thread's row already has the commit's number,
// and the outbox is left alone.
const commitWithOutbox = outboxClauses + ` SELECT outcome FROM committed`

const outboxClauses = `
	WITH committed (outcome) AS MATERIALIZED (` + commitStatement + `),
	thread AS MATERIALIZED (
		SELECT id FROM threads, committed WHERE key = $1 AND last_commit < $3 AND outcome = 'ok'
	), resolved AS (
		UPDATE outbox SET due = $4, occurred = coalesce(occurred, $4), outcome = CASE WHEN resolution THEN r.outcome ELSE '' END
		FROM thread, unnest($16::text[], $17::text[]) AS r (interrupt, outcome)
		WHERE thread_id = thread.id COLLATE "default" AND outbox.interrupt = r.interrupt
	), added AS (
		INSERT INTO outbox (id, thread_id, interrupt, endpoint, name, resolution, data, occurred, due)
		SELECT d.id, thread.id, d.interrupt, d.endpoint, d.name, d.resolution, d.data,
			CASE WHEN NOT d.resolution THEN $4 END, CASE WHEN NOT d.resolution THEN $4 END
		FROM thread, unnest($18::text[], $19::text[], $20::text[], $21::text[], $22::boolean[], $23::text[])
			AS d (id, interrupt, endpoint, name, resolution, data)
		ON CONFLICT (id) DO NOTHING
	)`

// outboxColumns returns the arguments that commitWithOutbox adds.
func outboxColumns(batch *storage.Batch) []any {
	var (
		resolved, outcomes, ids, interrupts, endpoints, data []string
		names                                                []storage.Text
		resolutions                                          []bool
	)
	for _, r := range batch.Resolutions {
		resolved, outcomes = append(resolved, r.Interrupt), append(outcomes, r.Outcome)
	}
	for _, d := range batch.Deliveries {
		ids, interrupts, endpoints = append(ids, d.ID), append(interrupts, d.Interrupt), append(endpoints, d.Endpoint)
		names, resolutions, data = append(names, storage.Text(d.Name)), append(resolutions, d.Resolution), append(data, string(d.Data))
	}
	return []any{resolved, outcomes, ids, interrupts, endpoints, names, resolutions, data}
}

package pgengine

import (
	"fmt"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// callCommit stores what most batches consist of. $1 is the thread's key, $3 the commit's
// number and $4 the time.
const callCommit = `paddock_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)`

// parameters holds the arguments of a statement that is being built.
type parameters []any

// bind adds args, and returns sql with their numbers in place of its verbs.
func (p *parameters) bind(sql string, args ...any) string {
	numbers := make([]any, len(args))
	for i := range args {
		numbers[i] = len(*p) + i + 1
	}
	*p = append(*p, args...)
	return fmt.Sprintf(sql, numbers...)
}

// commitStatement returns the statement that stores a batch, given the arguments of
// callCommit. Whatever that function does not store is a further clause, which selects
// from thread. That is empty if the commit is refused, or is being sent again.
func (p *parameters) commitStatement(batch *storage.Batch, holder string) string {
	clauses, allowed := "", "TRUE"
	if batch.ChangesOutbox() {
		clauses += p.outboxClauses(batch)
	}
	if len(batch.Versions) > 0 {
		clauses += p.versionsClause(batch.Versions)
	}
	if files := batch.Files; files != nil {
		// Locking the row keeps others from taking the lock over before this commit ends.
		lock := p.bind(`locks WHERE name = $%d AND holder = $%d`, lockKey(files.Lock), holder)
		allowed = `EXISTS (SELECT FROM ` + lock + ` FOR UPDATE)`
		clauses += p.filesClauses(files) + `, unlocked AS (DELETE FROM ` + lock + ` AND EXISTS (SELECT FROM thread))`
	}
	if clauses == "" {
		return `SELECT ` + callCommit
	}
	return `
		WITH leased AS MATERIALIZED (
			SELECT id, last_commit >= $3 AS repeated FROM threads WHERE key = $1 FOR NO KEY UPDATE
		), committed (outcome) AS MATERIALIZED (
			SELECT ` + callCommit + ` FROM leased WHERE repeated OR ` + allowed + `
		), thread AS MATERIALIZED (
			SELECT id FROM leased, committed WHERE NOT repeated AND outcome = 'ok'
		)` + clauses + ` SELECT coalesce((SELECT outcome FROM committed), 'lost')`
}

func (p *parameters) outboxClauses(batch *storage.Batch) string {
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
	return p.bind(`, resolved AS (
			UPDATE outbox SET due = $4, occurred = coalesce(occurred, $4), outcome = CASE WHEN resolution THEN r.outcome ELSE '' END
			FROM thread, unnest($%d::text[], $%d::text[]) AS r (interrupt, outcome)
			WHERE thread_id = thread.id COLLATE "default" AND outbox.interrupt = r.interrupt
		), added AS (
			INSERT INTO outbox (id, thread_id, interrupt, endpoint, name, resolution, data, occurred, due)
			SELECT d.id, thread.id, d.interrupt, d.endpoint, d.name, d.resolution, d.data,
				CASE WHEN NOT d.resolution THEN $4 END, CASE WHEN NOT d.resolution THEN $4 END
			FROM thread, unnest($%d::text[], $%d::text[], $%d::text[], $%d::text[], $%d::boolean[], $%d::text[])
				AS d (id, interrupt, endpoint, name, resolution, data)
			ON CONFLICT (id) DO NOTHING
		)`, resolved, outcomes, ids, interrupts, endpoints, names, resolutions, data)
}

func (p *parameters) versionsClause(versions []storage.MemoryVersion) string {
	var (
		files, hashes         []string
		numbers, times, sizes []int64
		users, threads        []storage.Text
	)
	for _, v := range versions {
		files, numbers, times = append(files, v.File), append(numbers, v.Version), append(times, v.Time.UnixMicro())
		users, threads = append(users, storage.Text(v.User)), append(threads, storage.Text(v.Thread))
		hashes, sizes = append(hashes, v.Hash), append(sizes, v.Size)
	}
	return p.bind(`, versions AS (
			INSERT INTO memory_versions (file, version, created, author, thread_id, hash, size)
			SELECT v.* FROM thread, unnest($%d::text[], $%d::bigint[], $%d::bigint[], $%d::text[], $%d::text[], $%d::text[], $%d::bigint[]) AS v
			ON CONFLICT DO NOTHING
		)`, files, numbers, times, users, threads, hashes, sizes)
}

func (p *parameters) filesClauses(batch *storage.FileBatch) (clauses string) {
	if len(batch.Put) > 0 {
		var (
			parents, digests    [][]byte
			paths               []storage.Text
			modes, sizes, times []int64
			hashes              []string
		)
		for _, f := range batch.Put {
			parent, digest := sqlstore.FileKey(batch.Space, f.Path)
			parents, digests, paths = append(parents, parent), append(digests, digest), append(paths, storage.Text(f.Path))
			modes, sizes, times = append(modes, int64(f.Mode)), append(sizes, f.Size), append(times, f.Modified.UnixMicro())
			hashes = append(hashes, f.Hash)
		}
		clauses += p.bind(`, put AS (
			INSERT INTO files (space, parent, digest, path, mode, size, hash, modified)
			SELECT $%d, f.* FROM thread, unnest($%d::bytea[], $%d::bytea[], $%d::text[], $%d::bigint[], $%d::bigint[], $%d::text[], $%d::bigint[]) AS f
			`+sqlstore.ReplaceFile+`
		)`, storage.Text(batch.Space), parents, digests, paths, modes, sizes, hashes, times)
	}
	if len(batch.Delete) > 0 {
		var parents, digests [][]byte
		for _, name := range batch.Delete {
			parent, digest := sqlstore.FileKey(batch.Space, name)
			parents, digests = append(parents, parent), append(digests, digest)
		}
		clauses += p.bind(`, deleted AS (
			DELETE FROM files USING thread, unnest($%d::bytea[], $%d::bytea[]) AS f (parent, digest)
			WHERE files.parent = f.parent AND files.digest = f.digest
		)`, parents, digests)
	}
	return clauses
}

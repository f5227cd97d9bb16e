package sqlstore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// A check reads one part of the database. Each of its queries sees a snapshot, so other
// processes may write meanwhile.
type check struct {
	part string
	run  func(context.Context, Querier) error
}

// Check reads the whole database, and returns the first damage that it finds as an error
// that wraps [storage.ErrDamaged]. PostgreSQL checks its own pages as they are read.
//
// If ctx has a deadline, the parts of the database share the time, so that a large part
// does not hide damage in the others. Check then names the parts that it did not finish.
func (db *DB) Check(ctx context.Context) (unfinished []string, err error) {
	checks := []check{
		{"JSON values", checkJSON}, {"references to file contents", checkReferences},
		{"audit chains", checkChains}, {"thread logs", checkEntries}, {"file contents", checkContents},
	}
	if db.Dialect() == SQLite {
		checks = append(checks, check{"pages and indexes", checkPages})
	}
	for i, c := range checks {
		share, cancel := ctx, func() {}
		if deadline, ok := ctx.Deadline(); ok {
			share, cancel = context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(checks)-i))
		}
		err := db.Read(share, func(q Querier) error { return c.run(share, q) })
		late := errors.Is(share.Err(), context.DeadlineExceeded)
		cancel()
		if err != nil && late && !errors.Is(err, storage.ErrDamaged) {
			unfinished = append(unfinished, c.part)
		} else if err != nil {
			return nil, fmt.Errorf("checking the %s: %w", c.part, err)
		}
	}
	return unfinished, nil
}

// eachRow scans each row of a query into dest and then calls visit. It holds one row at a time.
func eachRow(ctx context.Context, q Querier, query string, dest []any, visit func() error) error {
	rows, err := q.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return damagedError("a row cannot be read (%.200v)", err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

func checkPages(ctx context.Context, q Querier) error {
	var finding string
	return eachRow(ctx, q, `PRAGMA integrity_check(1)`, []any{&finding}, func() error {
		if finding == "ok" {
			return nil
		}
		return damagedError("SQLite reports %q", strings.TrimPrefix(finding, "*** in database main ***\n"))
	})
}

// checkJSON checks the values that are stored without a checksum.
func checkJSON(ctx context.Context, q Querier) error {
	for _, c := range []struct{ what, query string }{
		{"the metadata of thread", `SELECT id, metadata FROM threads`},
		{"the request of run", `SELECT id, request FROM server_runs`},
		{"an event of run", `SELECT run, data FROM server_events`},
		{"cron", `SELECT id, data FROM server_crons`},
		{"assistant", `SELECT id, data FROM server_assistants`},
		{"store item", `SELECT namespace || name, value FROM server_items`},
		{"webhook event", `SELECT id, data FROM outbox`},
	} {
		var id storage.Text
		var data []byte
		err := eachRow(ctx, q, c.query, []any{&id, &data}, func() error {
			if !json.Valid(data) {
				return damagedError("%s %.100q is not JSON", c.what, id)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func checkReferences(ctx context.Context, q Querier) error {
	var kind, name storage.Text
	return eachRow(ctx, q, `
		SELECT 'a file of thread', id FROM thread_contents JOIN threads ON threads.key = thread
		WHERE NOT EXISTS (SELECT 1 FROM contents WHERE contents.key = content AND hash IS NOT NULL)
		UNION ALL
		SELECT 'the stored file', path FROM files
		WHERE hash <> '' AND NOT EXISTS (SELECT 1 FROM contents WHERE contents.hash = files.hash)
		UNION ALL
		SELECT 'a version of memory by', author FROM memory_versions
		WHERE hash <> '' AND NOT EXISTS (SELECT 1 FROM contents WHERE contents.hash = memory_versions.hash)
		LIMIT 1`, []any{&kind, &name}, func() error {
		return damagedError("the content of %s %.200q is missing", kind, name)
	})
}

func checkChains(ctx context.Context, q Querier) error {
	for _, query := range []string{
		`SELECT thread_id, seq, hash, body FROM links ORDER BY thread_id, seq`,
		`SELECT '', seq, hash, body FROM seals ORDER BY seq`,
	} {
		var thread, lastThread storage.Text
		var link, last storage.Link
		err := eachRow(ctx, q, query, []any{&thread, &link.Seq, &link.Hash, &link.Body}, func() error {
			if thread != lastThread {
				lastThread, last = thread, storage.Link{}
			}
			switch last = last.Next(link.Body); {
			case link.Seq == last.Seq && link.Hash == last.Hash:
				return nil
			case thread == "":
				return damagedError("seal %d is missing or does not match its hash", last.Seq)
			}
			return damagedError("audit record %d of thread %q is missing or does not match its hash", last.Seq, thread)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func checkEntries(ctx context.Context, q Querier) error {
	var thread, lastThread storage.Text
	var seq, want, checksum int64
	var data []byte
	const query = `SELECT id, seq, checksum, data FROM entries JOIN threads ON threads.key = thread ORDER BY thread, seq`
	return eachRow(ctx, q, query, []any{&thread, &seq, &checksum, &data}, func() error {
		if want++; thread != lastThread {
			lastThread, want = thread, 1
		}
		if seq != want || checksum != int64(Checksum(data)) {
			return damagedError("entry %d of thread %q is missing or does not match its checksum", want, thread)
		}
		return nil
	})
}

// checkContents hashes each blob, which is one row or a row for each of its chunks.
func checkContents(ctx context.Context, q Querier) error {
	var (
		key, lastKey, size, read int64
		hash                     string
		isLast                   bool
		data                     []byte
	)
	sum := sha256.New()
	const query = `
		SELECT key, hash, size, coalesce(chunks.data, contents.data),
			NOT EXISTS (SELECT 1 FROM chunks AS later WHERE later.content = key AND later.start > chunks.start)
		FROM contents LEFT JOIN chunks ON chunks.content = key WHERE hash IS NOT NULL ORDER BY key, chunks.start`
	return eachRow(ctx, q, query, []any{&key, &hash, &size, &data, &isLast}, func() error {
		if key != lastKey {
			lastKey, read = key, 0
			sum.Reset()
		}
		sum.Write(data)
		if read += int64(len(data)); isLast && (read != size || hex.EncodeToString(sum.Sum(nil)) != hash) {
			return damagedError("content %.64q does not match its hash, so changes to that file cannot be shown or undone", hash)
		}
		return nil
	})
}

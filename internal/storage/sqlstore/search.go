package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/storage"
)

// A search looks up a label first if fewer than rareLabel threads have it. A
// more common label is checked while scanning the threads in order, which fills
// a page quickly.
const rareLabel = 2000

// Threads implements [storage.Threads].
func (db *DB) Threads(ctx context.Context, q storage.ThreadQuery) ([]storage.Thread, error) {
	q, err := q.Prepare()
	if err != nil {
		return nil, err
	}
	metadata, err := storage.NewMetadata(q.Metadata)
	if err != nil {
		return nil, err
	}

	var args []any
	arg := func(value any) string {
		args = append(args, value)
		return "$" + strconv.Itoa(len(args))
	}
	where := []string{"TRUE"}
	if len(q.IDs) > 0 {
		ids := make([]string, len(q.IDs))
		for i, id := range q.IDs {
			ids[i] = storage.Text(id).Escaped()
		}
		where = append(where, db.idIn(ids, arg))
	}
	if q.Agent != "" {
		where = append(where, "agent = "+arg(storage.Text(q.Agent)))
	}
	if q.Owner != nil {
		where = append(where, "owner = "+arg(storage.Text(*q.Owner)))
	}
	if q.Unsettled {
		where = append(where, "status = "+arg(storage.Text(storage.StatusUnsettled)))
	}
	if q.Status == storage.StatusBusy {
		where = append(where, "status IN ("+arg(storage.Text(q.Status))+", "+arg(storage.Text(storage.StatusUnsettled))+")")
	} else if q.Status != "" {
		where = append(where, "status = "+arg(storage.Text(q.Status)))
	}
	if q.Title != "" {
		where = append(where, cmp.Or(db.forPostgres("strpos"), "instr")+"(folded_title, "+arg(storage.Text(q.Title))+") > 0")
	}
	if !q.UpdatedBefore.IsZero() {
		where = append(where, "updated < "+arg(q.UpdatedBefore.UnixMicro()))
	}
	if !q.CreatedBy.IsZero() {
		where = append(where, "created <= "+arg(q.CreatedBy.UnixMicro()))
	}
	for key, value := range metadata {
		label := digest(key, string(value))
		var count int
		err := db.Read(ctx, func(q Querier) error {
			return q.QueryRowContext(ctx, `SELECT count(*) FROM (SELECT 1 FROM labels WHERE digest = $1 LIMIT $2) AS few`, label, rareLabel).Scan(&count)
		})
		if err != nil {
			return nil, err
		}
		if count < rareLabel {
			where = append(where, "key IN (SELECT thread FROM labels WHERE digest = "+arg(label)+")")
		} else {
			where = append(where, "(SELECT TRUE FROM labels WHERE digest = "+arg(label)+" AND thread = threads.key)")
		}
	}

	query := selectThreads + " WHERE " + strings.Join(where, " AND ") + " ORDER BY " + orderBy(q) +
		" LIMIT " + arg(cmp.Or(int64(q.Limit), math.MaxInt32)) + " OFFSET " + arg(int64(q.Offset))
	return all(ctx, db, func(rows *sql.Rows) (storage.Thread, error) { return scanThread(rows.Scan) }, query, args...)
}

// idIn returns a condition that matches any of ids, using a single parameter.
func (db *DB) idIn(ids []string, arg func(any) string) string {
	if db.Dialect() == Postgres {
		return "id = ANY (" + arg(ids) + ")"
	}
	list, _ := json.Marshal(ids) // strings always encode
	return "id IN (SELECT value FROM json_each(" + arg(string(list)) + "))"
}

func orderBy(q storage.ThreadQuery) string {
	columns := map[string][]string{
		"updated_at": {"updated", "id"},
		"created_at": {"created", "id"},
		"status":     {"status", "updated", "id"},
		"thread_id":  {"id"},
	}[q.SortBy]
	if q.Ascending {
		return strings.Join(columns, ", ")
	}
	return strings.Join(columns, " DESC, ") + " DESC"
}

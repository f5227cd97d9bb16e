package sqlstore

import (
	"cmp"
	"context"

	"github.com/paddock/paddock/internal/storage"
)

// LinksBefore returns up to limit of the links of a thread's chain that precede a
// position, the newest first. If part is not empty, it returns only those whose body contains it.
func (db *DB) LinksBefore(ctx context.Context, id string, before int64, limit int, part string) ([]storage.Link, error) {
	condition, args := "", []any{storage.Text(id), before, limit}
	if part != "" {
		condition, args = cmp.Or(db.forPostgres("AND position($4::bytea IN body) > 0"), "AND instr(body, $4) > 0"), append(args, []byte(part))
	}
	return all(ctx, db, scanLink, `SELECT seq, hash, body FROM links WHERE thread_id = $1 AND seq < $2 `+condition+` ORDER BY seq DESC LIMIT $3`, args...)
}

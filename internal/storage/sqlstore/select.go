package sqlstore

import "context"

// A Scanner is a row of a result.
type Scanner interface{ Scan(dest ...any) error }

// Select returns the rows of a query.
func Select[T any](ctx context.Context, q Querier, scan func(Scanner) (T, error), query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var items []T
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

// All is [Select] outside a transaction.
func All[T any](ctx context.Context, db *DB, scan func(Scanner) (T, error), query string, args ...any) (items []T, err error) {
	err = db.Read(ctx, func(q Querier) error {
		items, err = Select(ctx, q, scan, query, args...)
		return err
	})
	return items, err
}

// One returns the first row of a query, or [storage.ErrNotFound].
func One[T any](ctx context.Context, db *DB, scan func(Scanner) (T, error), query string, args ...any) (item T, err error) {
	err = db.Read(ctx, func(q Querier) error {
		item, err = scan(q.QueryRowContext(ctx, query, args...))
		return orNotFound(err)
	})
	return item, err
}

// Column scans a row of one column.
func Column[T any](row Scanner) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

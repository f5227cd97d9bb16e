package liteengine

import (
	"context"
	"database/sql"
	"sync"

	"github.com/paddock/paddock/internal/storage/sqlstore"
)

const maxStatements = 256

// statements is a Querier that prepares each statement once.
type statements struct {
	on interface {
		sqlstore.Querier
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	mu       sync.Mutex
	prepared map[string]*sql.Stmt
}

// get returns the prepared statement for query, or nil if the cache is full or
// preparing failed. The caller then runs query unprepared, which reports any
// error.
func (s *statements) get(ctx context.Context, query string) *sql.Stmt {
	s.mu.Lock()
	defer s.mu.Unlock()
	stmt := s.prepared[query]
	if stmt == nil && len(s.prepared) < maxStatements {
		if stmt, _ = s.on.PrepareContext(ctx, query); stmt != nil {
			if s.prepared == nil {
				s.prepared = map[string]*sql.Stmt{}
			}
			s.prepared[query] = stmt
		}
	}
	return stmt
}

func (s *statements) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if stmt := s.get(ctx, query); stmt != nil {
		return stmt.ExecContext(ctx, args...)
	}
	return s.on.ExecContext(ctx, query, args...)
}

func (s *statements) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if stmt := s.get(ctx, query); stmt != nil {
		return stmt.QueryContext(ctx, args...)
	}
	return s.on.QueryContext(ctx, query, args...)
}

func (s *statements) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	if stmt := s.get(ctx, query); stmt != nil {
		return stmt.QueryRowContext(ctx, args...)
	}
	return s.on.QueryRowContext(ctx, query, args...)
}

// A transaction is the writer's Querier. It ignores cancellation, because
// interrupting a statement would roll back every job in the group.
type transaction struct{ statements *statements }

func (t transaction) ExecContext(_ context.Context, query string, args ...any) (sql.Result, error) {
	return t.statements.ExecContext(context.Background(), query, args...)
}

func (t transaction) QueryContext(_ context.Context, query string, args ...any) (*sql.Rows, error) {
	return t.statements.QueryContext(context.Background(), query, args...)
}

func (t transaction) QueryRowContext(_ context.Context, query string, args ...any) *sql.Row {
	return t.statements.QueryRowContext(context.Background(), query, args...)
}

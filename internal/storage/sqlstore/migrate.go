package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

//go:embed migrations
var migrations embed.FS

// VersionTable is where goose records the migrations that it has applied.
const VersionTable = "paddock_schema"

// ErrNewer means that the schema is newer than this program's.
var ErrNewer = errors.New("a newer Paddock has upgraded the database, so upgrade this one too")

// UpToDate reports whether a database that has a VersionTable needs no
// migration. It fails if the schema is newer than this program's.
func UpToDate(ctx context.Context, q Querier, dialect string) (bool, error) {
	// Migrations are numbered from 1 without gaps, one in each file.
	files, err := migrations.ReadDir("migrations/" + dialect)
	if err != nil {
		return false, err
	}
	var version int
	if err := q.QueryRowContext(ctx, `SELECT coalesce(max(version_id), 0) FROM `+VersionTable).Scan(&version); err != nil {
		return false, err
	}
	if version > len(files) {
		return false, fmt.Errorf("the database has schema version %d, but this Paddock knows only up to %d: %w", version, len(files), ErrNewer)
	}
	return version == len(files), nil
}

// Migrate applies the pending migrations. The caller must keep other processes
// from migrating at the same time, with a lock of its own or a goose option.
func Migrate(ctx context.Context, db *sql.DB, dialect string, options ...goose.ProviderOption) error {
	folder, err := fs.Sub(migrations, "migrations/"+dialect)
	if err != nil {
		return err
	}
	gooseDialect := goose.DialectSQLite3
	if dialect == Postgres {
		gooseDialect = goose.DialectPostgres
	}
	options = append(options, goose.WithTableName(VersionTable), goose.WithDisableGlobalRegistry(true))
	provider, err := goose.NewProvider(gooseDialect, db, folder, options...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("upgrading the schema: %w", err)
	}
	_, err = UpToDate(ctx, db, dialect) // a newer program may have migrated first
	return err
}

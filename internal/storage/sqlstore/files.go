package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

const selectFiles = `SELECT path, mode, size, hash, modified FROM files WHERE parent = $1`

func scanFile(scan func(...any) error) (file storage.File, err error) {
	var modified int64
	err = scan((*storage.Text)(&file.Path), &file.Mode, &file.Size, &file.Hash, &modified)
	file.Modified = time.UnixMicro(modified).UTC()
	return file, err
}

// File implements [storage.Files].
func (db *DB) File(ctx context.Context, space, name string) (file storage.File, err error) {
	err = db.Read(ctx, func(q Querier) error {
		file, err = scanFile(q.QueryRowContext(ctx, selectFiles+` AND digest = $2`, digest(space, path.Dir(name)), digest(space, name)).Scan)
		return err
	})
	if err != nil {
		return storage.File{}, fmt.Errorf("file %q: %w", name, orNotFound(err))
	}
	return file, nil
}

// Dir implements [storage.Files].
func (db *DB) Dir(ctx context.Context, space, dir string) ([]storage.File, error) {
	files, err := all(ctx, db, func(rows *sql.Rows) (storage.File, error) { return scanFile(rows.Scan) }, selectFiles, digest(space, dir))
	slices.SortFunc(files, func(a, b storage.File) int { return strings.Compare(a.Path, b.Path) })
	return files, err
}

// PutFile implements [storage.Files].
func (db *DB) PutFile(ctx context.Context, space string, file storage.File, content io.Reader) error {
	put := func(tx Querier) error {
		_, err := tx.ExecContext(ctx, `
			INSERT INTO files (parent, digest, space, path, mode, size, hash, modified) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (parent, digest) DO UPDATE SET mode = $5, size = $6, hash = $7, modified = $8`,
			digest(space, path.Dir(file.Path)), digest(space, file.Path), storage.Text(space), storage.Text(file.Path),
			int64(file.Mode), file.Size, file.Hash, file.Modified.UnixMicro())
		if err != nil {
			return err
		}
		return db.CheckLocks()
	}
	if file.Hash == "" {
		return db.Write(ctx, put)
	}
	return db.putContent(ctx, file.Hash, content, put)
}

// DeleteFile implements [storage.Files].
func (db *DB) DeleteFile(ctx context.Context, space, name string) error {
	return db.Write(ctx, func(tx Querier) error {
		n, err := Affected(ctx, tx, `DELETE FROM files WHERE parent = $1 AND digest = $2`, digest(space, path.Dir(name)), digest(space, name))
		if err != nil {
			return err
		}
		if n == 0 {
			return fmt.Errorf("file %q: %w", name, storage.ErrNotFound)
		}
		return db.CheckLocks()
	})
}

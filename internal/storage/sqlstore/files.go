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

// ReplaceFile ends a statement that inserts into files.
const ReplaceFile = `ON CONFLICT (parent, digest) DO UPDATE SET mode = excluded.mode, size = excluded.size, hash = excluded.hash, modified = excluded.modified`

// FileKey returns the primary key of a file's row.
func FileKey(space, name string) (parent, self []byte) {
	return digest(space, path.Dir(name)), digest(space, name)
}

func scanFile(scan func(...any) error) (file storage.File, err error) {
	var modified int64
	err = scan((*storage.Text)(&file.Path), &file.Mode, &file.Size, &file.Hash, &modified)
	file.Modified = time.UnixMicro(modified).UTC()
	return file, err
}

// File implements [storage.Files].
func (db *DB) File(ctx context.Context, space, name string) (file storage.File, err error) {
	err = db.Read(ctx, func(q Querier) error {
		parent, self := FileKey(space, name)
		file, err = scanFile(q.QueryRowContext(ctx, selectFiles+` AND digest = $2`, parent, self).Scan)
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
		if err := putFile(ctx, tx, space, file); err != nil {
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
		n, err := deleteFile(ctx, tx, space, name)
		if err != nil {
			return err
		}
		if n == 0 {
			return fmt.Errorf("file %q: %w", name, storage.ErrNotFound)
		}
		return db.CheckLocks()
	})
}

// WriteFiles stores a batch's changes to files, which may be nil.
func WriteFiles(ctx context.Context, tx Querier, batch *storage.FileBatch) error {
	if batch == nil {
		return nil
	}
	for _, file := range batch.Put {
		if err := putFile(ctx, tx, batch.Space, file); err != nil {
			return err
		}
	}
	for _, name := range batch.Delete {
		if _, err := deleteFile(ctx, tx, batch.Space, name); err != nil {
			return err
		}
	}
	return nil
}

func putFile(ctx context.Context, tx Querier, space string, file storage.File) error {
	parent, self := FileKey(space, file.Path)
	_, err := tx.ExecContext(ctx, `INSERT INTO files (parent, digest, space, path, mode, size, hash, modified) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) `+ReplaceFile,
		parent, self, storage.Text(space), storage.Text(file.Path), int64(file.Mode), file.Size, file.Hash, file.Modified.UnixMicro())
	return err
}

func deleteFile(ctx context.Context, tx Querier, space, name string) (deleted int64, err error) {
	parent, self := FileKey(space, name)
	return Affected(ctx, tx, `DELETE FROM files WHERE parent = $1 AND digest = $2`, parent, self)
}

package liteengine

import (
	"errors"
	"fmt"
	"path/filepath"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/paddock/paddock/internal/storage"
)

// code returns SQLite's primary result code, or 0.
func code(err error) int {
	if cause, ok := errors.AsType[*sqlite.Error](err); ok {
		return cause.Code() & 0xff
	}
	return 0
}

func isBusy(err error) bool { return code(err) == codes.SQLITE_BUSY }

// Explain does not wrap the driver's error, so calling it on its own result
// changes nothing.
func (e *engine) Explain(err error) error {
	if err == nil {
		return nil
	}
	code, dir := code(err), filepath.Dir(e.path)
	if code == codes.SQLITE_IOERR || code == codes.SQLITE_CANTOPEN {
		// A full disk gives these codes for the files next to the database.
		if free, statErr := freeSpace(dir); statErr == nil && free < 64<<10 {
			code = codes.SQLITE_FULL
		}
	}
	cause := err.Error()
	switch {
	case code == codes.SQLITE_FULL || isNoSpace(err):
		return fmt.Errorf("%w: the disk that holds %s is full; free some space there and try again [%s]", storage.ErrFull, e.path, cause)
	case code == codes.SQLITE_BUSY || code == codes.SQLITE_LOCKED:
		return fmt.Errorf("%w: another process has kept %s locked for %v; resume or end it (a suspended paddock, or an sqlite3 shell in a transaction) and try again [%s]", storage.ErrUnavailable, e.path, e.busyTimeout, cause)
	case code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB:
		return fmt.Errorf("%w: %s is corrupt or not a database; restore it from a backup, salvage it with sqlite3's .recover, or move it away to start afresh [%s]", storage.ErrDamaged, e.path, cause)
	case code == codes.SQLITE_READONLY || code == codes.SQLITE_CANTOPEN || code == codes.SQLITE_PERM:
		return fmt.Errorf("the database cannot be written: check that this user may write %s and its folder [%s]", e.path, cause)
	case code == codes.SQLITE_IOERR:
		return fmt.Errorf("%w: reading or writing %s failed; check the disk, and any quota or limit on file size [%s]", storage.ErrUnavailable, e.path, cause)
	case code == codes.SQLITE_TOOBIG:
		return fmt.Errorf("%w: a value is too large for the database [%s]", storage.ErrInvalid, cause)
	}
	return err
}

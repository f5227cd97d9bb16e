package auditfeed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrCursor marks a cursor file that cannot be used.
var ErrCursor = errors.New("the cursor cannot be used")

// A cursor names the last seal whose records have been delivered. Its hash ties it to one log.
type cursor struct {
	Seal int64  `json:"seal"`
	Hash string `json:"hash"`
}

const maxCursorSize = 1 << 10

// loadCursor reads a cursor. A missing or empty file is the start of the log.
func loadCursor(name string) (c cursor, err error) {
	notCursor := fmt.Errorf("%w: %s is not one; name a new file, or remove it to start again", ErrCursor, name)
	if info, err := os.Stat(name); err == nil && (!info.Mode().IsRegular() || info.Size() > maxCursorSize) {
		return c, notCursor
	}
	data, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, fmt.Errorf("%w: %w", ErrCursor, err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields() // some other file must not be overwritten
	if len(bytes.TrimSpace(data)) > 0 && (decoder.Decode(&c) != nil || decoder.More()) {
		return c, notCursor
	}
	return c, nil
}

// save replaces the file atomically.
func (c cursor) save(name string) error {
	file, err := os.CreateTemp(filepath.Dir(name), ".paddock-")
	if err == nil {
		defer os.Remove(file.Name())
		err = errors.Join(json.NewEncoder(file).Encode(c), file.Sync(), file.Close())
	}
	if err == nil {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		return fmt.Errorf("%w: saving %s: %w", ErrCursor, name, err)
	}
	return nil
}

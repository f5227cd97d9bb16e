package memstore

import (
	"context"
	"io"
	"slices"

	"github.com/paddock/paddock/internal/storage"
)

// MemoryVersions implements [storage.Memory].
func (db *DB) MemoryVersions(_ context.Context, file string, before int64, limit int) (found []storage.MemoryVersion, _ error) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	for _, v := range slices.Backward(db.versions[file]) {
		if len(found) == limit {
			break
		}
		if before == 0 || v.Version < before {
			found = append(found, v)
		}
	}
	return found, nil
}

// PutMemoryVersion implements [storage.Memory].
func (db *DB) PutMemoryVersion(_ context.Context, v storage.MemoryVersion, content io.Reader) (err error) {
	var data []byte
	if v.Hash != "" {
		if data, err = io.ReadAll(content); err != nil {
			return err
		}
		if actual := storage.Hash(data); actual != v.Hash {
			return storage.HashError(v.Hash, actual)
		}
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if v.Hash != "" {
		db.addBlob(v.Hash, data)
	}
	db.addVersions(v)
	return nil
}

func (db *DB) addVersions(versions ...storage.MemoryVersion) {
	for _, v := range versions {
		if v.Version > int64(len(db.versions[v.File])) {
			db.versions[v.File] = append(db.versions[v.File], v)
		}
	}
}

package memstore

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

type directory struct{ space, path string }

func (db *DB) addBlob(hash string, data []byte) {
	if _, ok := db.contents[hash]; !ok {
		db.contents[hash] = data
	}
}

func readChecked(hash string, content io.Reader) ([]byte, error) {
	data, err := io.ReadAll(content)
	if err != nil {
		return nil, err
	}
	if actual := storage.Hash(data); actual != hash {
		return nil, storage.HashError(hash, actual)
	}
	return data, nil
}

// PutBlob implements [storage.Contents].
func (db *DB) PutBlob(_ context.Context, id, hash string, content io.Reader) error {
	data, err := readChecked(hash, content)
	if err != nil {
		return err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	t, err := db.find(id)
	if err != nil {
		return err
	}
	db.addBlob(hash, data)
	t.blobs[hash] = struct{}{}
	return nil
}

// OpenBlob implements [storage.Contents].
func (db *DB) OpenBlob(_ context.Context, hash string) (io.ReadCloser, error) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	data, ok := db.contents[hash]
	if !ok {
		return nil, fmt.Errorf("content %s: %w", hash, storage.ErrNotFound)
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

// ThreadBlobs implements [storage.Contents].
func (db *DB) ThreadBlobs(_ context.Context, id string) iter.Seq2[string, error] {
	return snapshot(db, func() []string {
		if t := db.threads[id]; t != nil {
			return slices.Sorted(maps.Keys(t.blobs))
		}
		return nil
	})
}

// ShareBlobs implements [storage.Contents].
func (db *DB) ShareBlobs(_ context.Context, from, to string) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	source, err := db.find(from)
	if err != nil {
		return err
	}
	target, err := db.find(to)
	if err != nil {
		return err
	}
	maps.Copy(target.blobs, source.blobs)
	return nil
}

// Sweep implements [storage.Contents].
func (db *DB) Sweep(context.Context) (freed int64, err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	live := map[string]struct{}{}
	for _, t := range db.threads {
		maps.Copy(live, t.blobs)
	}
	for _, files := range db.dirs {
		for _, file := range files {
			live[file.Hash] = struct{}{}
		}
	}
	for _, versions := range db.versions {
		for _, v := range versions {
			live[v.Hash] = struct{}{}
		}
	}
	for hash, data := range db.contents {
		if _, ok := live[hash]; !ok {
			freed += int64(len(data))
			delete(db.contents, hash)
		}
	}
	return freed, nil
}

// File implements [storage.Files].
func (db *DB) File(_ context.Context, space, name string) (storage.File, error) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	file, ok := db.dirs[directory{space, path.Dir(name)}][name]
	if !ok {
		return file, fmt.Errorf("file %q: %w", name, storage.ErrNotFound)
	}
	return file, nil
}

// Dir implements [storage.Files].
func (db *DB) Dir(_ context.Context, space, dir string) ([]storage.File, error) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	return slices.SortedFunc(maps.Values(db.dirs[directory{space, dir}]), func(a, b storage.File) int {
		return strings.Compare(a.Path, b.Path)
	}), nil
}

// PutFile implements [storage.Files].
func (db *DB) PutFile(_ context.Context, space string, file storage.File, content io.Reader) (err error) {
	var data []byte
	if file.Hash != "" {
		if data, err = readChecked(file.Hash, content); err != nil {
			return err
		}
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if file.Hash != "" {
		db.addBlob(file.Hash, data)
	}
	db.putFile(space, file)
	return nil
}

func (db *DB) putFile(space string, file storage.File) {
	file.Modified = file.Modified.Truncate(time.Microsecond).UTC()
	dir := directory{space, path.Dir(file.Path)}
	if db.dirs[dir] == nil {
		db.dirs[dir] = map[string]storage.File{}
	}
	db.dirs[dir][file.Path] = file
}

// DeleteFile implements [storage.Files].
func (db *DB) DeleteFile(_ context.Context, space, name string) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if _, ok := db.dirs[directory{space, path.Dir(name)}][name]; !ok {
		return fmt.Errorf("file %q: %w", name, storage.ErrNotFound)
	}
	db.deleteFile(space, name)
	return nil
}

func (db *DB) deleteFile(space, name string) {
	dir := directory{space, path.Dir(name)}
	delete(db.dirs[dir], name)
	if len(db.dirs[dir]) == 0 {
		delete(db.dirs, dir)
	}
}

func (db *DB) writeFiles(batch *storage.FileBatch) {
	if batch == nil {
		return
	}
	for _, file := range batch.Put {
		db.putFile(batch.Space, file)
	}
	for _, name := range batch.Delete {
		db.deleteFile(batch.Space, name)
	}
}

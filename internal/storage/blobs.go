package storage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"unsafe"
)

// Blobs gives one thread access to blobs by their hash.
type Blobs interface {
	Put(ctx context.Context, content io.Reader) (hash string, size int64, err error)
	// Open fails with ErrNotFound for an unknown hash.
	Open(ctx context.Context, hash string) (io.ReadCloser, error)
}

// Hash returns the hexadecimal SHA-256 of content, which is its key in a DB.
func Hash(content []byte) string {
	sum := sha256.Sum256(content)
	var text [2 * sha256.Size]byte
	return string(hex.AppendEncode(text[:0], sum[:]))
}

// HashText is [Hash] for a string, which it does not copy.
func HashText(text string) string { return Hash(unsafe.Slice(unsafe.StringData(text), len(text))) }

// MemoryBlobs returns Blobs that are kept in memory, outside any database.
func MemoryBlobs() Blobs { return new(memoryBlobs) }

type memoryBlobs struct{ contents sync.Map }

func (m *memoryBlobs) Put(_ context.Context, content io.Reader) (string, int64, error) {
	data, err := io.ReadAll(content)
	if err != nil {
		return "", 0, err
	}
	hash := Hash(data)
	m.contents.Store(hash, data)
	return hash, int64(len(data)), nil
}

func (m *memoryBlobs) Open(_ context.Context, hash string) (io.ReadCloser, error) {
	data, ok := m.contents.Load(hash)
	if !ok {
		return nil, fmt.Errorf("content %s: %w", hash, ErrNotFound)
	}
	return io.NopCloser(bytes.NewReader(data.([]byte))), nil
}

// Spool reads all of r to compute its hash and size, and returns the same bytes
// for the caller to read and close. If there are more than MaxBatchBlob bytes,
// Spool buffers them in a temporary file.
func Spool(r io.Reader) (content io.ReadCloser, hash string, size int64, err error) {
	head, err := io.ReadAll(io.LimitReader(r, MaxBatchBlob+1))
	if err != nil {
		return nil, "", 0, err
	}
	if len(head) <= MaxBatchBlob {
		return io.NopCloser(bytes.NewReader(head)), Hash(head), int64(len(head)), nil
	}

	file, err := os.CreateTemp("", "paddock-spool-")
	if err != nil {
		return nil, "", 0, fmt.Errorf("buffering a large blob in a temporary file: %w", err)
	}
	// Remove the file now, if the system allows it, so that a crash leaves nothing behind.
	spool := spoolFile{File: file, removed: os.Remove(file.Name()) == nil}
	sum := sha256.New()
	size, err = io.Copy(io.MultiWriter(file, sum), io.MultiReader(bytes.NewReader(head), r))
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, "", 0, errors.Join(err, spool.Close())
	}
	return spool, hex.EncodeToString(sum.Sum(nil)), size, nil
}

type spoolFile struct {
	*os.File
	removed bool
}

func (f spoolFile) Close() error {
	err := f.File.Close()
	if f.removed {
		return err
	}
	return errors.Join(err, os.Remove(f.Name()))
}

//go:build unix

// Package mirrortest provides a source for tests of mirrors and executors.
package mirrortest

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/paddock/paddock/internal/executor/mirror"
)

// A Folder is a [mirror.Source] that shows a host directory whole.
type Folder struct {
	Dir   string
	Mount string // where the workspace has the directory
	// Opened counts the files that were opened for copying or comparing.
	Opened atomic.Int64
}

// Host returns the host path of a workspace path.
func (f *Folder) Host(p string) string { return filepath.Join(f.Dir, p[len(f.Mount):]) }

// Changed implements [mirror.Source].
func (*Folder) Changed() ([]string, bool) { return nil, true }

// DefaultMode implements [mirror.Source].
func (*Folder) DefaultMode(context.Context, string) (fs.FileMode, bool) { return 0, false }

// List implements [mirror.Source].
func (f *Folder) List(_ context.Context, dir string) (entries []mirror.Entry, err error) {
	if info, err := os.Lstat(f.Host(dir)); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir() {
		return nil, nil
	}
	list, err := os.ReadDir(f.Host(dir))
	if err != nil {
		return nil, err
	}
	for _, item := range list {
		info, err := item.Info()
		if err != nil {
			return nil, err
		}
		e := mirror.Entry{Name: item.Name(), Mode: info.Mode() & (fs.ModeType | fs.ModePerm)}
		if !info.IsDir() {
			content, err := read(filepath.Join(f.Host(dir), e.Name))
			if err != nil {
				return nil, err
			}
			e.Size, e.Modified, e.Version = info.Size(), info.ModTime(), sha256.Sum256([]byte(content))
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// Open implements [mirror.Source].
func (f *Folder) Open(_ context.Context, p string) (io.ReadCloser, error) {
	f.Opened.Add(1)
	content, err := read(f.Host(p))
	return io.NopCloser(strings.NewReader(content)), err
}

func read(name string) (string, error) {
	if target, err := os.Readlink(name); err == nil {
		return target, nil
	}
	data, err := os.ReadFile(name)
	return string(data), err
}

// Prepare reads a change, and returns the function that makes it in the folder.
func (f *Folder) Prepare(c mirror.Change) (apply func() error, err error) {
	name := f.Host(c.Path)
	switch {
	case c.Removed:
		return func() error { return os.Remove(name) }, nil
	case c.Mode.IsDir():
		return func() error { return errors.Join(os.MkdirAll(name, 0o700), os.Chmod(name, c.Mode.Perm())) }, nil
	}
	r, err := c.Open()
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(r)
	return func() error {
		_ = os.Remove(name)
		if c.Mode.Type() == fs.ModeSymlink {
			return os.Symlink(string(content), name)
		}
		return errors.Join(os.WriteFile(name, content, 0o600), os.Chmod(name, c.Mode.Perm()))
	}, err
}

// Contents describes every path below a host directory, with its mode and content.
func Contents(dir string) (map[string]string, error) {
	all := map[string]string{}
	return all, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == dir {
			return err
		}
		var content string
		if !info.IsDir() {
			content, err = read(name)
		}
		all[name[len(dir):]] = info.Mode().String() + " " + content
		return err
	})
}

//go:build unix

package shell

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/mirror"
)

// oldScratchName is the folder beside a build cache where earlier releases kept scratch files.
const oldScratchName = "scratch"

// SpaceUsed measures a cache folder, which need not exist.
func SpaceUsed(cacheDir string) (space Space) {
	for _, outer := range folders(cacheDir, cachePrefix) {
		for _, dir := range append(folders(outer, mirrorPrefix), filepath.Join(outer, oldScratchName)) {
			space.Mirrors += diskUsage(dir)
		}
		space.BuildCaches += diskUsage(filepath.Join(outer, buildCacheName))
	}
	return space
}

// PruneMirrors removes the mirrors in a cache folder that no process is using,
// with their scratch files. A dry run only measures them.
func PruneMirrors(cacheDir string, dryRun bool) (pruned Pruned, err error) {
	free := func(dir string, remove func(string) error) error {
		size := diskUsage(dir)
		if !dryRun {
			if err := remove(dir); err != nil {
				return err
			}
		}
		pruned.Bytes += size
		return nil
	}
	for _, outer := range folders(cacheDir, cachePrefix) {
		// A mirror's folder stays, since another process may have opened it to take its lock.
		inUse, mirrorsErr := eachIdleMirror(outer, func(dir string) error { return free(dir, mirror.Empty) })
		pruned.InUse += inUse
		err = errors.Join(err, mirrorsErr, free(filepath.Join(outer, oldScratchName), mirror.RemoveAll))
	}
	return pruned, err
}

// expire removes what is kept for the keys that have not been used for
// cacheLifetime. If that fails, the next process tries again.
func (c *caches) expire() {
	isOld := func(dir string) bool {
		info, err := os.Lstat(dir)
		return err == nil && time.Since(info.ModTime()) > cacheLifetime
	}
	for _, outer := range folders(c.dir, cachePrefix) {
		if !isOld(outer) {
			continue
		}
		// A process marks the key as used before it locks a mirror, hence the second look.
		if inUse, err := eachIdleMirror(outer, mirror.Empty); inUse == 0 && err == nil && isOld(outer) {
			_ = mirror.RemoveAll(outer)
		}
	}
}

// eachIdleMirror calls fn with each of a key's mirrors that it can lock, and counts the others.
func eachIdleMirror(outer string, fn func(dir string) error) (inUse int, err error) {
	for _, dir := range folders(outer, mirrorPrefix) {
		switch locked, lockErr := executor.Lock(dir); {
		case errors.Is(lockErr, syscall.EWOULDBLOCK):
			inUse++
		case lockErr != nil:
			err = errors.Join(err, lockErr)
		default:
			err = errors.Join(err, fn(dir))
			locked.Release()
		}
	}
	return inUse, err
}

// folders returns the paths of the folders in dir whose names have a prefix.
func folders(dir, prefix string) (paths []string) {
	list, _ := os.ReadDir(dir)
	for _, item := range list {
		if item.IsDir() && strings.HasPrefix(item.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, item.Name()))
		}
	}
	return paths
}

// diskUsage adds up the blocks of what a folder holds, as far as it can be read.
func diskUsage(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != dir {
			if info, err := entry.Info(); err == nil {
				bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
			}
		}
		return nil
	})
	return bytes
}

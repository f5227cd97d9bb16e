//go:build unix

package executor

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/mirror"
)

// SampleInterval is how often a running command's use of resources is measured.
const SampleInterval = 50 * time.Millisecond

// A meter enforces the limit on bytes written. It watches the disk's free space,
// which is cheap, and counts the session's own files only when enough has gone.
type meter struct {
	limits Limits
	dirs   []string
	// synced is when the session last synced, in Unix nanoseconds. Counting starts
	// again from there, so that a job is not charged for hours of others' writes.
	synced *atomic.Int64
	began  int64
	// recountAt is how much of the disk must be in use before the session can have passed its limit.
	recountAt int64
}

func newMeter(limits Limits, synced *atomic.Int64, dirs ...string) *meter {
	used, _, _ := mirror.Space(dirs[0])
	return &meter{limits, dirs, synced, synced.Load(), used + limits.WriteBytes}
}

// watch returns when ctx is cancelled or the limit is passed.
func (m *meter) watch(ctx context.Context) error {
	tick := time.NewTicker(SampleInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		if err := m.check(); err != nil {
			return err
		}
	}
}

func (m *meter) check() error {
	used, _, _ := mirror.Space(m.dirs[0])
	if synced := m.synced.Load(); synced != m.began {
		m.began, m.recountAt = synced, used+m.limits.WriteBytes
	}
	// File times come from a clock that lags by up to one tick.
	since := m.began - int64(mirror.ClockTick)
	// Others may free space meanwhile, which must not raise the limit.
	if m.recountAt = min(m.recountAt, used+m.limits.WriteBytes); used <= m.recountAt {
		return nil
	}
	var written int64
	for _, dir := range m.dirs {
		_ = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
			var info unix.Stat_t
			if errors.Is(err, fs.ErrPermission) {
				written += m.limits.WriteBytes + 1 // a folder that a command has locked may hold anything
			} else if unix.Lstat(name, &info) == nil && info.Ctim.Nano() > since {
				written += info.Blocks * 512
			}
			return nil
		})
	}
	m.recountAt = used + m.limits.WriteBytes - written
	return m.limits.Check(Limits{WriteBytes: written})
}

package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/diskfs"
)

// lock locks the roots of mounts. To avoid deadlock, every process takes the
// locks in order of name, and the lock on the run's state mounts last.
func (f *files) lock(ctx context.Context, mounts []*mount) (unlock func(), err error) {
	var roots []*mount
	for _, m := range mounts {
		if !m.state {
			roots = append(roots, m.owner)
		}
	}
	state := len(roots) < len(mounts)
	slices.SortFunc(roots, func(a, b *mount) int { return strings.Compare(f.lockName(a), f.lockName(b)) })
	roots = slices.CompactFunc(roots, func(a, b *mount) bool { return f.lockName(a) == f.lockName(b) })
	var held []func()
	unlock = func() {
		for _, release := range slices.Backward(held) {
			release()
		}
	}
	for _, m := range roots {
		release, err := f.lockRoot(ctx, m)
		if err != nil {
			unlock()
			return nil, fmt.Errorf("locking %s: %w", m.Path, err)
		}
		held = append(held, release)
	}
	if state {
		f.state.Lock()
		held = append(held, f.state.Unlock)
	}
	return unlock, nil
}

func (f *files) lockRoot(ctx context.Context, m *mount) (unlock func(), err error) {
	if m.onDisk() {
		if unlock, err := diskfs.Lock(ctx, diskfs.Folder(m.HostDir)); !errors.Is(err, errors.ErrUnsupported) {
			return unlock, err
		}
	}
	return f.gate.lock(ctx, f.lockName(m))
}

// lockName returns the name of a mount's lock. The same files have the same lock
// name in every process, wherever they are mounted.
func (f *files) lockName(m *mount) string {
	if m.onDisk() {
		return "files disk " + m.HostDir
	}
	name := "files " + m.Kind + " " + m.Namespace
	if b, ok := m.backend.(interface{ PerUser() bool }); ok && b.PerUser() {
		name += " of " + f.session.User
	}
	return name
}

// localLocks is the default for Config.Lock. It works within one process.
type localLocks struct{ byName sync.Map }

func (l *localLocks) lock(ctx context.Context, name string) (unlock func(), err error) {
	value, _ := l.byName.LoadOrStore(name, make(chan struct{}, 1))
	token := value.(chan struct{})
	select {
	case token <- struct{}{}:
		return func() { <-token }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

package gate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// ErrNoHistory is wrapped by the error for a path that has no history.
var ErrNoHistory = errors.New("has no history")

// A MemoryFile is the file that a path in [Config.Memory] leads to.
type MemoryFile struct {
	Path string // with links resolved
	// Key identifies where the file is stored. It is the same under every mount of
	// that storage, and differs for each user on a mount that keeps users apart.
	Key string
}

// MemoryFile returns the memory file at a path, if it may be read. The file need not exist.
func (w *Workspace) MemoryFile(ctx context.Context, name string) (MemoryFile, error) {
	name, err := rules.Clean(name)
	if err != nil {
		return MemoryFile{}, err
	}
	if !slices.Contains(w.gate.memory, name) {
		return MemoryFile{}, fmt.Errorf("%s %w: only the files under \"memory\" in the configuration have one, and those are %q", name, ErrNoHistory, w.gate.memory)
	}
	p, err := w.View(RecordInterrupts).resolve(ctx, policy.Read, name, true)
	switch {
	case err != nil:
		return MemoryFile{}, err
	case p.verdict.Mode == policy.Deny:
		return MemoryFile{}, &DeniedError{Verdict: p.verdict}
	case w.gate.InState(p.path):
		return MemoryFile{}, fmt.Errorf("%s %w: it is on a state mount, so each thread has its own; put it on a store or disk mount to share it", name, ErrNoHistory)
	}
	return MemoryFile{p.path, w.storageKey(p.path)}, nil
}

func (f *files) storageKey(name string) string {
	m := f.gate.mountOf(name)
	var place []string
	switch rel := m.rel(name); {
	case m.onDisk():
		place = []string{"disk", m.key(join(toSlashPath(m.HostDir), rel))}
	case m.Kind == "store" || m.Kind == "s3":
		b, ok := m.backend.(interface{ PerUser() bool })
		if place = []string{m.Kind, m.Namespace, rel}; ok && b.PerUser() {
			place = append(place, f.session.User)
		}
	default:
		// A program's own backend may keep users apart without saying so.
		place = []string{m.Kind, m.Namespace, name, f.session.User}
	}
	return storage.Hash(fmt.Appendf(nil, "%q", place))
}

// ReadMemory returns a memory file's content, and whether there is such a file. A file
// that is too large to be written as memory yields [ErrNoHistory].
func (w *Workspace) ReadMemory(ctx context.Context, file MemoryFile) (content string, exists bool, err error) {
	it, err := w.lstat(ctx, file.Path)
	if err != nil || !it.exists || !it.Mode.IsRegular() {
		return "", false, err
	}
	if content, err = w.readAll(ctx, file.Path, it, maxMemorySize+1); errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	} else if len(content) > maxMemorySize {
		return "", false, fmt.Errorf("%s %w while it is over %d MiB", file.Path, ErrNoHistory, maxMemorySize>>20)
	}
	return content, err == nil, err
}

// LockMemory keeps change sets from being applied to a memory file.
func (w *Workspace) LockMemory(ctx context.Context, file MemoryFile) (unlock func(), err error) {
	return w.lock(ctx, []*mount{w.gate.mountOf(file.Path)})
}

// MemoryChanges returns the changes of an applied set that are to memory files, by
// the files' keys. It includes files that may not be read.
func (w *Workspace) MemoryChanges(ctx context.Context, set workspace.ChangeSet) (map[string]workspace.Change, error) {
	if len(w.gate.memory) == 0 {
		return nil, nil
	}
	view, keys := w.View(RecordInterrupts), map[string]bool{}
	var bases []string // to skip most changes without hashing their paths
	for _, name := range w.gate.memory {
		// If a link cannot be followed, there is no file behind it that the set could have changed.
		if p, err := view.resolve(ctx, policy.Read, name, true); err == nil {
			name = p.path
		}
		if !w.gate.InState(name) {
			keys[w.storageKey(name)], bases = true, append(bases, path.Base(name))
		}
	}
	changes := map[string]workspace.Change{}
	for c, err := range Changes(ctx, w.blobs, set) {
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(bases, func(base string) bool { return strings.EqualFold(base, path.Base(c.Path)) }) {
			if key := w.storageKey(c.Path); keys[key] {
				changes[key] = c
			}
		}
	}
	return changes, nil
}

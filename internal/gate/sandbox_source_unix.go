//go:build unix

package gate

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/gate/internal/dirindex"
	"github.com/paddock/paddock/policy"
)

// Limits on the mounts that are not on disk, which are listed in full for each command.
const (
	maxRemoteFiles = 100_000
	maxRemoteBytes = 512 << 20
	// remoteWorkers is how many files are read at once from a backend that may be remote.
	remoteWorkers = 8
)

// A Watcher follows the changes to a gate's disks, so that a mirror needs to
// look only at those. It is safe for concurrent use.
type Watcher struct {
	gate *Gate

	mu      sync.Mutex
	indexes map[*mount]*dirindex.Index
	version uint64      // the sum of the indexes' versions when table was taken
	table   *aliasTable // as fresh as the indexes
	// repositories holds the git folders on each disk, relative to its mount.
	repositories map[*mount][]string
	epoch        int // grows when the symbolic links change, since any verdict may depend on them
}

// NewWatcher returns a watcher for the gate's disks. It starts on first use.
func (g *Gate) NewWatcher() *Watcher { return &Watcher{gate: g} }

// A Cursor remembers which changes one mirror has been told of. The zero value has seen none.
type Cursor struct {
	seen map[*mount]position
	// hardLinkHidden reports that a file was left out because of another of its
	// names. Removing that name anywhere would make the file readable.
	hardLinkHidden atomic.Bool
}

type position struct {
	clock uint64
	epoch int
}

// Sources returns what a command may read of each of the view's mounts, in the
// order of [View.Mounts]. The sources do not see what the view has staged.
func (w *Watcher) Sources(ctx context.Context, v *View, cursor *Cursor) ([]*Source, error) {
	if v.w.gate != w.gate {
		return nil, errors.New("the view belongs to another gate")
	}
	infos, err := v.Mounts(ctx)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.refresh(); err != nil {
		return nil, err
	}
	reader, remote := v.w.View(DenyInterrupts), new(remoteTotal)
	reader.cachedTable.Store(w.table)
	sources := make([]*Source, len(infos))
	for i, info := range infos {
		m := w.gate.mountOf(info.Path)
		s := &Source{MountInfo: info, v: reader, mount: m, cursor: cursor, remote: remote, all: true}
		if index := w.indexes[m]; index != nil {
			seen := cursor.seen[m]
			s.repositories = w.repositories[m]
			s.now = position{index.Clock, w.epoch}
			s.dirs, s.all = index.ChangedSince(seen.clock)
			s.all = s.all || seen.epoch != w.epoch || len(s.dirs) > 0 && cursor.hardLinkHidden.Load()
		}
		sources[i] = s
	}
	// A link on one disk can change the verdict of a file on another.
	if slices.ContainsFunc(sources, func(s *Source) bool { return s.all && s.mount.onDisk() }) {
		for _, s := range sources {
			s.all = true
		}
	}
	return sources, nil
}

func (w *Watcher) refresh() error {
	if w.indexes == nil {
		hidden, _ := w.gate.GuardedHostPaths()
		w.indexes = map[*mount]*dirindex.Index{}
		for _, m := range w.gate.mounts {
			if m.onDisk() {
				w.indexes[m] = dirindex.New(m.HostDir, hidden)
			}
		}
	}
	var version uint64
	for m, index := range w.indexes {
		if err := index.Refresh(); err != nil {
			return &mountError{m.Path, err}
		}
		version += index.Version
	}
	if version == w.version {
		return nil
	}
	w.repositories = map[*mount][]string{}
	for m, index := range w.indexes {
		w.repositories[m] = findRepositories(nil, index.Root)
	}
	listed := time.Now()
	table := w.gate.aliasTable(false, func(t *aliasTable) bool { return t.taken.After(listed) })
	if w.table == nil || !maps.EqualFunc(table.links, w.table.links, slices.Equal) {
		w.epoch++
	}
	w.version, w.table = version, table
	return nil
}

// A Source is the part of one mount that can be read without approval. It
// implements [mirror.Source], and judges each file as the file tools do.
type Source struct {
	MountInfo
	v      *View
	mount  *mount
	remote *remoteTotal

	cursor *Cursor
	now    position
	dirs   []string // relative to the mount
	all    bool

	repositories []string // relative to the mount
}

// remoteTotal counts the files that are not on disk, each directory once.
type remoteTotal struct {
	counted      sync.Map
	files, bytes atomic.Int64
}

// Changed implements [mirror.Source]. It advances the cursor.
func (s *Source) Changed() (dirs []string, all bool) {
	if s.cursor.seen == nil {
		s.cursor.seen = map[*mount]position{}
	}
	s.cursor.seen[s.mount] = s.now
	for _, dir := range s.dirs {
		dirs = append(dirs, path.Join(s.Path, dir))
	}
	return dirs, s.all
}

// hides reports whether the rules keep a clean path from commands.
func (s *Source) hides(ctx context.Context, name string) bool {
	it, _ := s.v.w.lstat(ctx, name) // a path that cannot be examined is judged by its name
	return !s.v.readable(resolvedPath{item: it, requested: name, path: name})
}

// DefaultMode implements [mirror.Source].
func (s *Source) DefaultMode(ctx context.Context, dir string) (perm fs.FileMode, ok bool) {
	if vol, err := s.v.w.volumeOf(ctx, dir); err == nil && vol.disk != nil {
		return vol.disk.DefaultMode(vol.rel(dir))
	}
	return 0, false
}

// List implements [mirror.Source].
func (s *Source) List(ctx context.Context, dir string) ([]mirror.Entry, error) {
	if s.v.respell(ctx, dir) != dir {
		return nil, nil // the disk would list the folder that has another spelling
	}
	list, err := s.v.list(ctx, dir, nil)
	if errors.Is(err, fs.ErrPermission) && dir != s.Path {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer list.close()
	entries := make([]mirror.Entry, 0, len(list.entries))
	var newest time.Time
	for _, entry := range list.entries {
		it, err := s.readable(ctx, dir, list, entry)
		if err != nil {
			return nil, err
		} else if !it.exists {
			continue
		}
		e := mirror.Entry{Name: entry.name, Mode: modeOf(nodeOf(it))}
		if !it.isDir() {
			e.Size, e.Modified, e.Version = it.Size, it.Modified, diskVersion(it)
			e.Holes, e.KeepsTime = it.Holes, s.mount.onDisk()
		}
		if entries = append(entries, e); it.Changed.After(newest) && !it.isDir() {
			newest = it.Changed
		}
	}
	if !s.mount.onDisk() {
		return entries, s.versionByHash(ctx, dir, entries)
	}
	// A file that is written again within one tick of the kernel's clock keeps its
	// version. Waiting out the tick means that what is read next includes that write.
	time.Sleep(min(mirror.ClockTick, time.Until(newest.Add(mirror.ClockTick))))
	return entries, nil
}

// readable returns the item for an entry of a listing, or none if commands must not see it.
func (s *Source) readable(ctx context.Context, dir string, list listing, entry dirent) (item, error) {
	if !filepath.IsLocal(entry.name) || entry.name == "." || strings.Contains(entry.name, "/") {
		return item{}, fmt.Errorf("the backend of %s lists %q, which is not a file's name", s.Path, entry.name)
	}
	p, err := s.v.judgeEntry(ctx, resolvedPath{requested: dir, path: dir}, entry)
	if err != nil || p.verdict.Mode != policy.Allow || s.v.w.gate.mountOf(p.path) != s.mount {
		return item{}, err
	}
	it, err := s.v.statEntry(ctx, list, entry, p.path)
	if errors.Is(err, fs.ErrPermission) || it.special() {
		return item{}, nil
	}
	if s.v.judgeHardLinks(p.verdict, it).Mode != policy.Allow {
		s.cursor.hardLinkHidden.Store(true)
		return item{}, err
	}
	return it, err
}

func diskVersion(it item) (version [32]byte) {
	for i, field := range [...]uint64{it.ID.Inode, uint64(it.Size), uint64(it.Modified.UnixNano()), uint64(it.Changed.UnixNano())} {
		binary.LittleEndian.PutUint64(version[8*i:], field)
	}
	return version
}

// versionByHash gives each file its hash as its version. Other backends' times
// are too coarse to tell two writes apart.
func (s *Source) versionByHash(ctx context.Context, dir string, entries []mirror.Entry) error {
	vol, err := s.v.w.volumeOf(ctx, dir)
	if err != nil {
		return err
	}
	_, counted := s.remote.counted.LoadOrStore(dir, nil)
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(remoteWorkers)
	for i := range entries {
		e, name := &entries[i], join(dir, entries[i].Name)
		if !counted && (s.remote.files.Add(1) > maxRemoteFiles || s.remote.bytes.Add(e.Size) > maxRemoteBytes) {
			return errors.Join(fmt.Errorf("files that are not on disk are compared for each command, and %s holds too much: deny reading part of it, or mount it from disk", s.Path), workers.Wait())
		}
		if e.Mode.IsDir() {
			continue
		}
		if vol.records != nil {
			hash, _ := vol.records.Hash(vol.rel(name))
			_, _ = hex.Decode(e.Version[:], []byte(hash))
			continue
		}
		workers.Go(func() error {
			content, err := s.Open(ctx, name)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err != nil {
				return err
			}
			defer content.Close()
			hash, _, err := digest(content)
			_, _ = hex.Decode(e.Version[:], []byte(hash))
			return pathError("read", name, err)
		})
	}
	return workers.Wait()
}

// Open implements [mirror.Source]. It judges the very file that it opened,
// which may not be the one that was listed.
func (s *Source) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	verdict := s.v.judge(policy.Read, name)
	if verdict.Mode != policy.Allow {
		return nil, fs.ErrNotExist
	}
	content, err := s.v.w.content(ctx, name, item{})
	if isAbsent(err) || errors.Is(err, fs.ErrPermission) && s.mount.onDisk() || errors.Is(err, diskfs.ErrSpecial) {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, err
	}
	if file, ok := content.(*diskfs.File); ok && s.v.judgeHardLinks(verdict, item{Stat: file.Stat, exists: true}).Mode != policy.Allow {
		return nil, errors.Join(fs.ErrNotExist, file.Close())
	}
	return content, nil
}

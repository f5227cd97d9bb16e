package gate

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/policy"
)

const ruleAncestor = "the folder leads to something readable"

// ReadDir lists what may be read in a directory, sorted by name.
func (v *View) ReadDir(ctx context.Context, path string) ([]backend.Info, error) {
	p, err := v.resolveForRead(ctx, "list", path)
	if err != nil {
		return nil, err
	}
	if !p.isDir() {
		return nil, pathError("list", p.requested, syscall.ENOTDIR)
	}
	list, err := v.list(ctx, p.path, nil)
	if err != nil {
		return nil, withPath(err, p.requested)
	}
	defer list.close()
	infos := make([]backend.Info, 0, len(list.entries))
	for _, entry := range list.entries {
		child, err := v.judgeEntry(ctx, p, entry)
		if err == nil && child.verdict.Mode <= v.maxReadMode() {
			child.item, err = v.statEntry(ctx, list, entry, child.path)
			child.verdict = v.judgeHardLinks(child.verdict, child.item)
		}
		if err != nil {
			return nil, err
		}
		if child.exists && child.verdict.Mode <= v.maxReadMode() {
			v.noteIfInterrupt(child.verdict)
			infos = append(infos, child.info(child.requested))
		}
	}
	slices.SortFunc(infos, func(a, b backend.Info) int { return strings.Compare(a.Name, b.Name) })
	return infos, nil
}

// A listing is a directory's entries, unfiltered and unsorted.
type listing struct {
	entries []dirent
	dir     *diskfs.Dir // nil unless on disk
}

type dirent struct {
	name string
	kind fs.FileMode
	info *backend.Info // nil unless the backend's listing included it
	// overlay is true if the entry is staged, is a scratch file or leads to another mount.
	overlay bool
}

func (l listing) close() {
	if l.dir != nil {
		_ = l.dir.Close()
	}
}

// list lists a directory, including mount points and staged changes. On disk, if
// above is the open parent directory, list opens the directory through it.
func (v *View) list(ctx context.Context, name string, above *diskfs.Dir) (listing, error) {
	list, err := v.w.list(ctx, name, above)
	if err != nil {
		return list, err
	}
	if layer := v.scratch.Load(); layer != nil {
		layer.addTo(ctx, &list, name)
	}
	extra := slices.Clone(v.w.gate.mountParents[name])
	v.mu.RLock()
	extra = slices.AppendSeq(extra, maps.Keys(v.staged.dirs[name]))
	v.mu.RUnlock()
	if name == "/" {
		extra = append(extra, ResultsDir[1:], HistoryDir[1:])
	}
	if len(extra) == 0 {
		return list, nil
	}
	slices.Sort(extra)
	list.entries = slices.DeleteFunc(list.entries, func(e dirent) bool {
		_, found := slices.BinarySearch(extra, e.name)
		return found
	})
	for _, base := range slices.Compact(extra) {
		kind, exists, err := v.overlayKind(ctx, join(name, base))
		if err != nil {
			list.close()
			return listing{}, err
		}
		if exists {
			list.entries = append(list.entries, dirent{name: base, kind: kind, overlay: true})
		}
	}
	return list, nil
}

// overlayKind returns the type of an overlay entry. It does not open a
// configured mount to describe its mount point, so a broken mount does not break
// the listing of its parent.
func (v *View) overlayKind(ctx context.Context, name string) (kind fs.FileMode, exists bool, err error) {
	switch m := v.w.gate.mountOf(name); {
	case name == m.Path && m.reserved:
		list, err := v.w.list(ctx, name, nil)
		return fs.ModeDir, len(list.entries) > 0, err
	case name == m.Path:
		return fs.ModeDir, true, nil
	}
	it, err := v.lstat(ctx, name)
	return it.Mode.Type(), it.exists, err
}

// list returns the entries that the mount itself has in a directory. A missing
// directory has no entries.
func (f *files) list(ctx context.Context, name string, above *diskfs.Dir) (list listing, err error) {
	vol, err := f.volumeOf(ctx, name)
	if err != nil {
		return listing{}, err
	}
	if vol.disk == nil {
		var infos []backend.Info
		infos, err = vol.ReadDir(ctx, vol.rel(name))
		list.entries = make([]dirent, len(infos))
		for i := range infos {
			list.entries[i] = dirent{name: infos[i].Name, kind: infos[i].Mode.Type(), info: &infos[i]}
		}
	} else if above != nil {
		list, err = listDisk(above.Sub(path.Base(name)))
	} else {
		list, err = listDisk(vol.disk.Dir(vol.rel(name)))
	}
	if isAbsent(err) && name != vol.Path {
		return listing{}, nil
	}
	return list, pathError("list", name, err)
}

func listDisk(dir *diskfs.Dir, err error) (listing, error) {
	if err != nil {
		return listing{}, err
	}
	entries, err := dir.List()
	if err != nil {
		_ = dir.Close()
		return listing{}, err
	}
	list := listing{dir: dir, entries: make([]dirent, len(entries))}
	for i, entry := range entries {
		list.entries[i] = dirent{name: entry.Name(), kind: entry.Type()}
	}
	return list, nil
}

// statEntry returns the item for an entry of a listing. The entry's full path is
// name.
func (v *View) statEntry(ctx context.Context, list listing, entry dirent, name string) (item, error) {
	switch {
	case entry.overlay && name == v.w.gate.mountOf(name).Path:
		return item{Stat: diskfs.Stat{Mode: fs.ModeDir | dirPerm}, exists: true}, nil
	case entry.overlay:
		return v.lstat(ctx, name)
	case entry.info != nil:
		return item{Stat: diskfs.Stat{Mode: entry.info.Mode, Size: entry.info.Size, Modified: entry.info.ModTime}, exists: true}, nil
	}
	stat, err := list.dir.Stat(entry.name)
	if isAbsent(err) {
		return item{}, nil
	}
	return item{Stat: stat, exists: err == nil}, pathError("stat", name, err)
}

// child returns the resolvedPath of an entry in dir, with the read verdict of
// its name.
func (v *View) child(dir resolvedPath, entry dirent) resolvedPath {
	p := resolvedPath{requested: join(dir.requested, entry.name)}
	p.Mode, p.path, p.verdict = entry.kind, p.requested, v.judge(policy.Read, p.requested)
	if dir.path != dir.requested {
		p.path = join(dir.path, entry.name)
		p.verdict = inherit(p.verdict, v.judge(policy.Read, p.path))
	}
	return p
}

// judgeEntry is like child, but allows a restricted directory that contains
// something readable.
func (v *View) judgeEntry(ctx context.Context, dir resolvedPath, entry dirent) (p resolvedPath, err error) {
	if p = v.child(dir, entry); entry.kind.IsDir() && p.verdict.Mode != policy.Allow {
		p.verdict, err = v.judgeDir(ctx, p.verdict, p.requested, p.path)
	}
	return p, err
}

// judgeDir allows a restricted directory if something less restricted is below
// it. Otherwise it returns own.
func (v *View) judgeDir(ctx context.Context, own policy.Verdict, requested, resolved string) (policy.Verdict, error) {
	maxMode := min(v.maxReadMode(), own.Mode-1)
	ok, err := v.hasReadable(ctx, resolvedPath{requested: requested, path: resolved}, maxMode)
	if ok {
		return policy.Verdict{Op: policy.Read, Path: requested, Rule: ruleAncestor}, nil
	}
	return own, err
}

// hasReadable reports whether a path below dir has a read verdict no stricter
// than maxMode. Mount points are not secret, so for a mount point it consults
// only the rules.
func (v *View) hasReadable(ctx context.Context, dir resolvedPath, maxMode policy.Mode) (bool, error) {
	if !v.w.mayHaveReadable(dir.requested, maxMode) || !v.w.mayHaveReadable(dir.path, maxMode) {
		return false, nil
	}
	if v.w.gate.mountOf(dir.path).Path == dir.path {
		return true, nil
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	list, err := v.list(ctx, dir.path, nil)
	if err != nil {
		if v.w.gate.mountOf(dir.path).onDisk() && !isMountError(err) {
			err = nil // the error would reveal that the directory exists
		}
		return false, err
	}
	list.close()
	for _, entry := range list.entries {
		child := v.child(dir, entry)
		if child.verdict.Mode <= maxMode {
			return true, nil
		}
		if entry.kind.IsDir() {
			if ok, err := v.hasReadable(ctx, child, maxMode); ok || err != nil {
				return ok, err
			}
		}
	}
	return false, nil
}

// mayHaveReadable reports whether the rules could give a path below dir a read
// verdict no stricter than maxMode.
func (w *Workspace) mayHaveReadable(dir string, maxMode policy.Mode) bool {
	m := w.gate.mountOf(dir)
	for set := range w.rulesOn(m) {
		modes := set.Below(policy.Read, dir)
		if !modes.Has(policy.Allow) && !modes.Has(maxMode) {
			return false
		}
	}
	return m.guardOn(policy.Read, dir) == ""
}

func isMountError(err error) bool {
	_, ok := errors.AsType[*mountError](err)
	return ok
}

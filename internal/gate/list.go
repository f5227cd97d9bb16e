package gate

import (
	"context"
	"errors"
	"io/fs"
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
	p, err := v.find(ctx, "list", path)
	if err != nil {
		return nil, err
	}
	if !p.isDir() {
		return nil, pathError("list", p.named, syscall.ENOTDIR)
	}
	list, err := v.list(ctx, p.path, nil)
	if err != nil {
		return nil, renamed(err, p.named)
	}
	defer list.close()
	infos := make([]backend.Info, 0, len(list.entries))
	for _, entry := range list.entries {
		child, err := v.judgeEntry(ctx, p, entry)
		if err == nil && child.verdict.Mode <= v.ceiling() {
			child.item, err = v.statEntry(ctx, list, entry, child.path)
			child.verdict = v.judgeHardLinks(child.verdict, child.item)
		}
		if err != nil {
			return nil, err
		}
		if child.exists && child.verdict.Mode <= v.ceiling() {
			v.noteGated(child.verdict)
			infos = append(infos, child.info(child.named))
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
	info *backend.Info // nil unless the listing gave it for free
	// foreign entries are staged, or lead to another mount.
	foreign bool
}

func (l listing) close() {
	if l.dir != nil {
		_ = l.dir.Close()
	}
}

// list lists a directory with its mounts and what is staged. On disk it opens
// the directory from above, if that is given.
func (v *View) list(ctx context.Context, name string, above *diskfs.Dir) (listing, error) {
	list, err := v.w.list(ctx, name, above)
	if err != nil {
		return list, err
	}
	extra := slices.Clone(v.w.gate.junctions[name])
	v.mu.RLock()
	for _, staged := range v.stagedIn[name] {
		extra = append(extra, path.Base(staged))
	}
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
		kind, exists, err := v.foreignKind(ctx, join(name, base))
		if err != nil {
			list.close()
			return listing{}, err
		}
		if exists {
			list.entries = append(list.entries, dirent{name: base, kind: kind, foreign: true})
		}
	}
	return list, nil
}

// foreignKind opens no mount of the operator's, so one that fails spoils no listing above it.
func (v *View) foreignKind(ctx context.Context, name string) (kind fs.FileMode, exists bool, err error) {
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

// list returns what a mount itself holds in a directory, which is nothing if it has no such directory.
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

// statEntry looks at an entry of a listing, whose path is name.
func (v *View) statEntry(ctx context.Context, list listing, entry dirent, name string) (item, error) {
	switch {
	case entry.foreign && name == v.w.gate.mountOf(name).Path:
		return item{Stat: diskfs.Stat{Mode: fs.ModeDir | dirPerm}, exists: true}, nil
	case entry.foreign:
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

// child returns the place of an entry in dir, judged by name for reading.
func (v *View) child(dir place, entry dirent) place {
	p := place{named: join(dir.named, entry.name)}
	p.Mode, p.path, p.verdict = entry.kind, p.named, v.judge(policy.Read, p.named)
	if dir.path != dir.named {
		p.path = join(dir.path, entry.name)
		p.verdict = inherit(p.verdict, v.judge(policy.Read, p.path))
	}
	return p
}

// judgeEntry is child, with a restricted directory let through if it leads to something readable.
func (v *View) judgeEntry(ctx context.Context, dir place, entry dirent) (p place, err error) {
	if p = v.child(dir, entry); entry.kind.IsDir() && p.verdict.Mode != policy.Allow {
		p.verdict, err = v.judgeDir(ctx, p.verdict, p.named, p.path)
	}
	return p, err
}

// judgeDir softens a restricted directory's verdict if something less restricted lies below it.
func (v *View) judgeDir(ctx context.Context, own policy.Verdict, named, resolved string) (policy.Verdict, error) {
	ceiling := min(v.ceiling(), own.Mode-1)
	ok, err := v.leads(ctx, place{named: named, path: resolved}, ceiling)
	if ok {
		return policy.Verdict{Op: policy.Read, Path: named, Rule: ruleAncestor}, nil
	}
	return own, err
}

// leads reports whether something below a directory is no stricter than
// ceiling. A mount point, which is no secret, leads wherever the rules might.
func (v *View) leads(ctx context.Context, dir place, ceiling policy.Mode) (bool, error) {
	if !v.w.mayHold(dir.named, ceiling) || !v.w.mayHold(dir.path, ceiling) {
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
			err = nil // it would show that the directory exists
		}
		return false, err
	}
	list.close()
	for _, entry := range list.entries {
		child := v.child(dir, entry)
		if child.verdict.Mode <= ceiling {
			return true, nil
		}
		if entry.kind.IsDir() {
			if ok, err := v.leads(ctx, child, ceiling); ok || err != nil {
				return ok, err
			}
		}
	}
	return false, nil
}

// mayHold reports whether the rules leave room below dir for a read no stricter than ceiling.
func (w *Workspace) mayHold(dir string, ceiling policy.Mode) bool {
	m := w.gate.mountOf(dir)
	for _, set := range w.rules {
		modes := m.spell(set).Below(policy.Read, dir)
		if !modes.Has(policy.Allow) && !modes.Has(ceiling) {
			return false
		}
	}
	return m.guardOn(policy.Read, dir) == ""
}

func isMountError(err error) bool {
	_, ok := errors.AsType[*mountError](err)
	return ok
}

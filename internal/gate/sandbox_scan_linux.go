package gate

import (
	"context"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/gate/internal/dirindex"
	"github.com/paddock/paddock/policy"
)

// A diskScan computes the read verdict of every name on the disk mounts.
type diskScan struct {
	v      *View
	digest string
	epoch  int

	hidden       []mounted
	shown        []shownDir
	deniedInodes map[uint64]bool // the inode numbers of files that cannot be read
}

type mounted struct {
	mount *mount
	name  string
}

type shownDir struct {
	mount *mount
	*dirindex.Dir
}

// A visibility says whether a command can see an entry, judging by its name
// alone.
type visibility uint8

const (
	entryVisible visibility = iota
	entryDenied
	entryOverlaid // by another mount
)

// A visibilityMemo caches the visibility of a directory's entries.
type visibilityMemo struct {
	epoch   int
	byEntry []visibility
}

func (s *diskScan) judge(m *mount, d *dirindex.Dir) []visibility {
	if memo, ok := d.Memo[s.digest].(visibilityMemo); ok && memo.epoch == s.epoch {
		return memo.byEntry
	}
	dir, byEntry := path.Join(m.Path, d.Path), make([]visibility, len(d.Entries))
	for i, e := range d.Entries {
		if name := join(dir, e.Name); s.v.w.gate.mountOf(name) != m {
			byEntry[i] = entryOverlaid
		} else if s.v.judge(policy.Read, name).Mode != policy.Allow {
			byEntry[i] = entryDenied
		}
	}
	if d.Memo == nil {
		d.Memo = map[string]any{}
	}
	d.Memo[s.digest] = visibilityMemo{s.epoch, byEntry}
	return byEntry
}

// dir scans a directory, and reports whether it contains something readable.
func (s *diskScan) dir(m *mount, d *dirindex.Dir) (anyShown bool) {
	for i, vis := range s.judge(m, d) {
		e := d.Entries[i]
		shown := vis == entryVisible
		if e.Dir != nil && vis != entryOverlaid {
			before := len(s.hidden)
			// Hide a directory that cannot be listed. Its files cannot be judged, but a
			// command might still open them by name.
			if shown = (s.dir(m, e.Dir) || shown) && !e.Dir.Unreadable; !shown {
				s.hidden = s.hidden[:before]
			}
		} else if vis == entryDenied {
			s.deniedInodes[e.Inode] = true
		}
		if !shown {
			s.hidden = append(s.hidden, mounted{m, path.Join(m.Path, d.Path, e.Name)})
		}
		anyShown = anyShown || shown
	}
	if anyShown {
		s.shown = append(s.shown, shownDir{m, d})
	}
	return anyShown
}

// hardLinks hides the other names of unreadable files. Listings already include
// inode numbers, so only a file that shares one needs a stat.
func (s *diskScan) hardLinks(ctx context.Context, hide func(*mount, string)) error {
	if len(s.deniedInodes) == 0 {
		return nil
	}
	for _, d := range s.shown {
		for i, vis := range s.judge(d.mount, d.Dir) {
			if e := d.Entries[i]; vis == entryVisible && e.Dir == nil && s.deniedInodes[e.Inode] {
				name := path.Join(d.mount.Path, d.Path, e.Name)
				it, err := s.v.w.lstat(ctx, name)
				if err != nil {
					return err
				}
				if !s.v.readable(resolvedPath{item: it, requested: name, path: name}) {
					hide(d.mount, name)
				}
			}
		}
	}
	return nil
}

// placeholders hides the literal paths in rules and guards, even if they do not
// exist yet.
func (s *diskScan) placeholders(ctx context.Context, hide func(*mount, string)) error {
	var names []string
	for _, set := range s.v.w.rules {
		names = append(names, set.Literals(policy.Read)...)
	}
	for _, m := range s.v.w.gate.mounts {
		for _, g := range m.guards {
			names = append(names, g.path)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		m := s.v.w.gate.mountOf(name)
		if !m.onDisk() || name == m.Path || s.v.judge(policy.Read, name).Mode == policy.Allow || s.v.w.mayHaveReadable(name, policy.Allow) {
			continue
		}
		// An error means that the folder cannot be read, and so is hidden already.
		if above, err := s.v.w.lstat(ctx, parent(name)); err == nil && above.isDir() && !above.implied {
			hide(m, name)
		}
	}
	return ctx.Err()
}

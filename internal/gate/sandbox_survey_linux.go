package gate

import (
	"context"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/gate/internal/dirindex"
	"github.com/paddock/paddock/policy"
)

// A survey judges every name on the disks for reading.
type survey struct {
	v      *View
	digest string
	epoch  int

	hidden []mounted
	shown  []shownDir
	closed map[uint64]bool // the inode numbers of files that cannot be read
}

type mounted struct {
	mount *mount
	name  string
}

type shownDir struct {
	mount *mount
	*dirindex.Dir
}

// A sight is what a command is shown of one entry, going by its name.
type sight uint8

const (
	inSight sight = iota
	closed
	overlaid // by another mount
)

// sights is the survey's memo on a directory.
type sights struct {
	epoch   int
	byEntry []sight
}

func (s *survey) judge(m *mount, d *dirindex.Dir) []sight {
	if memo, ok := d.Memo[s.digest].(sights); ok && memo.epoch == s.epoch {
		return memo.byEntry
	}
	dir, byEntry := path.Join(m.Path, d.Path), make([]sight, len(d.Entries))
	for i, e := range d.Entries {
		if name := join(dir, e.Name); s.v.w.gate.mountOf(name) != m {
			byEntry[i] = overlaid
		} else if s.v.judge(policy.Read, name).Mode != policy.Allow {
			byEntry[i] = closed
		}
	}
	if d.Memo == nil {
		d.Memo = map[string]any{}
	}
	d.Memo[s.digest] = sights{s.epoch, byEntry}
	return byEntry
}

// dir surveys a directory, and reports whether it leads to something readable.
func (s *survey) dir(m *mount, d *dirindex.Dir) (leads bool) {
	for i, sight := range s.judge(m, d) {
		e := d.Entries[i]
		shown := sight == inSight
		if e.Dir != nil && sight != overlaid {
			before := len(s.hidden)
			// What cannot be listed cannot be judged, and yet its files might be opened.
			if shown = (s.dir(m, e.Dir) || shown) && !e.Dir.Unreadable; !shown {
				s.hidden = s.hidden[:before]
			}
		} else if sight == closed {
			s.closed[e.Inode] = true
		}
		if !shown {
			s.hidden = append(s.hidden, mounted{m, path.Join(m.Path, d.Path, e.Name)})
		}
		leads = leads || shown
	}
	if leads {
		s.shown = append(s.shown, shownDir{m, d})
	}
	return leads
}

// hardLinks hides the other names of closed files. Listings give inode numbers
// for nothing, so only a file that shares one is looked at.
func (s *survey) hardLinks(ctx context.Context, hide func(*mount, string)) error {
	if len(s.closed) == 0 {
		return nil
	}
	for _, d := range s.shown {
		for i, sight := range s.judge(d.mount, d.Dir) {
			if e := d.Entries[i]; sight == inSight && e.Dir == nil && s.closed[e.Inode] {
				name := path.Join(d.mount.Path, d.Path, e.Name)
				it, err := s.v.w.lstat(ctx, name)
				if err != nil {
					return err
				}
				if !s.v.readable(place{item: it, named: name, path: name}) {
					hide(d.mount, name)
				}
			}
		}
	}
	return nil
}

// placeholders hides the paths that rules and guards name outright, before they exist.
func (s *survey) placeholders(ctx context.Context, hide func(*mount, string)) error {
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
		if !m.onDisk() || name == m.Path || s.v.judge(policy.Read, name).Mode == policy.Allow || s.v.w.mayHold(name, policy.Allow) {
			continue
		}
		// An error means that the folder cannot be read, and so is hidden already.
		if above, err := s.v.w.lstat(ctx, parent(name)); err == nil && above.isDir() && !above.implied {
			hide(m, name)
		}
	}
	return ctx.Err()
}

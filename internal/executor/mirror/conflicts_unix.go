//go:build unix

package mirror

import (
	"path"
	"slices"
)

// checkSource fails the walk if the source has changed any of the named entries
// of a directory since they were synced. It runs after they were staged, so
// what the caller staged them over is what the commands saw. If the directory
// was removed, any entry that the mirror never had is a conflict too.
func (w *walker) checkSource(n *node, p string, changed []string, removed bool) {
	if w.err != nil || len(changed) == 0 && !removed {
		return
	}
	listed, err := w.src.List(w.ctx, p)
	if w.fail(err); len(listed) == 0 {
		w.checkDirectory(n, p)
	}
	current := make(map[string]original, len(listed))
	for i, e := range listed {
		current[e.Name] = originalOf(&listed[i])
		if c := n.Children[e.Name]; removed && (c == nil || c.Source != current[e.Name] && !w.onlyTouched(c, join(p, e.Name), current[e.Name])) {
			w.fail(&ConflictError{join(p, e.Name)})
		}
	}
	for _, name := range changed {
		c, now := n.Children[name], current[name]
		bothRemoved, bothDirs := !now.Exists && !c.Local.exists(), now.Mode.IsDir() && c.Local.Mode.IsDir()
		if now != c.Source && !bothRemoved && !bothDirs && !w.onlyTouched(c, join(p, name), now) {
			w.conflict(c, join(p, name))
		}
	}
}

// checkDirectory fails the walk if the source has a file or a link in place
// of a directory, or of one above it.
func (w *walker) checkDirectory(n *node, p string) {
	if w.err != nil || n == w.root || w.staged[n] { // what was staged is checked with its own directory
		return
	}
	listed, err := w.src.List(w.ctx, path.Dir(p))
	if w.fail(err); len(listed) == 0 {
		w.checkDirectory(n.parent, path.Dir(p))
	}
	if slices.ContainsFunc(listed, func(e Entry) bool { return e.Name == path.Base(p) && !e.Mode.IsDir() }) {
		w.fail(&ConflictError{p})
	}
}

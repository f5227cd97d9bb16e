//go:build unix

package mirror

import (
	"cmp"
	"io/fs"
	"slices"
)

// An identity tells one file in the mirror from all others, under any name. An
// inode's number is not enough, because the next new file may get it again.
type identity struct {
	inode uint64
	born  int64
}

func (s stamp) identity() identity {
	if s.Born == 0 { // the file system does not record it, and a move keeps this time too
		return identity{s.Inode, s.Modified}
	}
	return identity{s.Inode, s.Born}
}

// An origin is what a file was when the walk began. The zero value is nothing.
type origin struct {
	identity
	dir        *string // nil if the file has not moved
	name       string
	modified   int64
	attributes *attributeNames
	mode       fs.FileMode
	exists     bool
}

func (n *node) origin(dir *string, name string) origin {
	return origin{n.Local.identity(), dir, name, n.Local.Modified, n.Attributes, n.Local.Mode, true}
}

// path returns "" if the file has not moved.
func (o origin) path() string {
	if o.dir == nil {
		return ""
	}
	return join(*o.dir, o.name)
}

func (o origin) compare(other identity) int {
	return cmp.Or(cmp.Compare(o.inode, other.inode), cmp.Compare(o.born, other.born))
}

// origins lists the mirror's copies of the source's files, in order of identity.
func (t *Tree) origins() []origin {
	list := make([]origin, 0, t.root.count())
	var visit func(n *node, dir string)
	visit = func(n *node, dir string) {
		for name, c := range n.Children {
			if c.State == synced && c.Source.Exists && !c.Source.Synthetic && c.Local.exists() {
				list = append(list, c.origin(&dir, name))
			}
			if len(c.Children) > 0 {
				visit(c, join(dir, name))
			}
		}
	}
	visit(t.root, t.path)
	slices.SortFunc(list, func(a, b origin) int { return a.compare(b.identity) })
	return list
}

// onlyRemovals reports whether all that is left in a directory is as its nodes say.
// Then nothing was moved, which spares a large removal the list of origins.
func onlyRemovals(parent dir, name string, n *node) bool {
	d, err := parent.sub(name)
	if err != nil {
		return false
	}
	defer d.close()
	names, err := d.names()
	for _, name := range names {
		now, _, err := d.stat(name)
		if c := n.Children[name]; err != nil || c == nil || c.Local != now || now.Mode.IsDir() && !onlyRemovals(d, name, c) {
			return false
		}
	}
	return err == nil
}

func (n *node) count() int {
	total := 1
	for _, c := range n.Children {
		total += c.count()
	}
	return total
}

// originOf returns what the file that is now at a node was before. That is
// nothing if a command created it.
func (w *walker) originOf(c *node, now stamp) origin {
	if c.Local.exists() && c.Local.identity() == now.identity() {
		return c.origin(nil, "")
	}
	at, found := slices.BinarySearchFunc(w.origins, now.identity(), origin.compare)
	if !found || w.origins[at].mode.Type() != now.Mode.Type() {
		return origin{}
	}
	return w.origins[at]
}

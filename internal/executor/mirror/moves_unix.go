//go:build unix

package mirror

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

// An origin is what a file was when the walk began.
type origin struct {
	path       string
	local      stamp
	attributes []string
}

// origins indexes the mirror's copies of the source's files.
func (t *Tree) origins() map[identity]origin {
	index := map[identity]origin{}
	t.root.each(t.path, func(n *node, p string) {
		if n.State == synced && n.Source.Exists && !n.Source.Synthetic && n.Local.exists() {
			index[n.Local.identity()] = origin{p, n.Local, n.Attributes}
		}
	})
	return index
}

// originOf returns what the file that is now at a node was before. That is
// nothing if a command created it, and has no path if it has not moved.
func (w *walker) originOf(c *node, now stamp) origin {
	if c.Local.exists() && c.Local.identity() == now.identity() {
		return origin{local: c.Local, attributes: c.Attributes}
	}
	from := w.origins[now.identity()]
	if from.local.Mode.Type() != now.Mode.Type() {
		return origin{}
	}
	return from
}

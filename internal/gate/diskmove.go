package gate

import (
	"errors"
	"syscall"

	"github.com/paddock/paddock/internal/diskfs"
)

// moveOut gives a path a temporary name. It reports whether anything has moved, which
// can be so despite an error: an overlay file system, such as a container's, cannot
// rename the folders of its lower layers, so those go entry by entry. If that is cut
// off, [diskWriter.merge] joins the two halves again.
func (w *diskWriter) moveOut(name, temp string) (moved bool, err error) {
	if err := w.out.Move(name, temp); !errors.Is(err, syscall.EXDEV) {
		return err == nil, err
	}
	return true, w.moveEntries(name, temp)
}

// moveEntries is like a rename, but renames no folder.
func (w *diskWriter) moveEntries(from, to string) error {
	it, err := w.stat(from)
	if err != nil || !it.exists {
		return err
	} else if !it.isDir() {
		return w.out.Move(from, to)
	}
	attributes, err := w.tree.Attributes(from)
	if err != nil {
		return err
	}
	if err := w.out.Create(to, from, diskfs.Metadata{Mode: it.Mode, Attributes: attributes}, nil); err != nil {
		return err
	}
	names, err := w.tree.Names(from)
	if err != nil {
		return err
	}
	for _, base := range names {
		if err := w.moveEntries(from+"/"+base, to+"/"+base); err != nil {
			return err
		}
	}
	return w.out.Remove(from)
}

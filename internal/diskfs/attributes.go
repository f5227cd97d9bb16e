package diskfs

import (
	"io/fs"
	"time"
)

// Attributes are what a file or a directory has besides its content, its
// permissions and its times. They hold nothing that grants privilege: no setuid
// or setgid bit of a file, and no capability.
type Attributes struct {
	// Owner is "uid:gid". It is empty if the attributes were not read from a disk.
	Owner string `json:"-"`
	// Flags holds a directory's setgid and sticky bits.
	Flags fs.FileMode `json:"flags,omitempty"`
	// Extended holds the extended attributes, which on Linux include the ACLs.
	Extended map[string][]byte `json:"extended,omitempty"`
}

// Metadata is what a [Writer] gives a file besides its content.
type Metadata struct {
	Mode     fs.FileMode
	Modified time.Time // zero for the time of writing; a directory has none
	// If Attributes has an Owner, the file gets exactly those. Otherwise they are
	// added to those of the file that it replaces, or that its directory hands down.
	Attributes
	// Keep prefers the attributes of the replaced file, if they can be read.
	Keep bool
}

// Attributes returns the attributes of the file, directory or link at name. If
// it cannot be read, only its owner is returned.
func (t *Tree) Attributes(name string) (Attributes, error) {
	return inParent(t, name, (*Dir).attributes)
}

// DefaultMode returns the permissions that a directory's default ACL allows to
// new files, if it has one. Otherwise the [Umask] limits them.
func (t *Tree) DefaultMode(name string) (perm fs.FileMode, ok bool) {
	dir, err := t.Dir(name)
	if err != nil {
		return 0, false
	}
	defer dir.Close()
	return dir.defaultMode()
}

// Touch sets the modification time of a file or a link, and leaves it in place.
func (w *Writer) Touch(name string, modified time.Time) error {
	return w.change("touch", name, func(dir *Dir, base string) error { return dir.setModified(base, modified) })
}

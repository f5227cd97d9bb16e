package diskfs

import (
	"io/fs"
	"time"
)

// setMetadata gives a file its time and its read-only flag. Its ACL is the one
// that its directory hands down.
func (d *Dir) setMetadata(name, _ string, meta Metadata) error {
	if !meta.Mode.IsRegular() {
		return nil
	}
	if !meta.Modified.IsZero() {
		if err := d.setModified(name, meta.Modified); err != nil {
			return err
		}
	}
	return Cause(d.root.Chmod(name, meta.Mode.Perm()))
}

func (d *Dir) setModified(name string, modified time.Time) error {
	return Cause(d.root.Chtimes(name, time.Time{}, modified))
}

func (*Dir) attributes(string) (Attributes, error) { return Attributes{}, nil }

func (*Dir) defaultMode() (perm fs.FileMode, ok bool) { return 0, false }

// Umask returns the usual umask, because Windows has none.
func Umask() fs.FileMode { return 0o022 }

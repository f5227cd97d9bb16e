// Package fsname holds the checks and errors that backends share.
package fsname

import (
	"fmt"
	"io/fs"
	"strings"
)

// Valid is like [fs.ValidPath], but allows names that are not UTF-8 and rejects
// NUL.
func Valid(name string) bool {
	return !strings.Contains(name, "\x00") && fs.ValidPath(strings.ToValidUTF8(name, "?"))
}

// CheckMode returns an error unless mode is that of a file, a directory or a
// link.
func CheckMode(mode fs.FileMode) error {
	if kind := mode.Type(); kind != 0 && kind != fs.ModeDir && kind != fs.ModeSymlink {
		return fmt.Errorf("%w: only files, directories and links can be stored", fs.ErrInvalid)
	}
	return nil
}

// Error wraps err in a [*fs.PathError]. It returns nil if err is nil.
func Error(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

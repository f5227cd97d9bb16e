//go:build unix

package xattr

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The extended attributes in which Linux keeps ACLs.
const (
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default" // for a directory's new entries
)

// IsCarried reports whether an extended attribute may pass from one file to
// another. Those that do not grant privilege, or describe the old file's bytes.
func IsCarried(name string) bool {
	return name == "security.selinux" ||
		!strings.HasPrefix(name, "security.") && !strings.HasPrefix(name, "trusted.overlay.") && name != "com.apple.decmpfs"
}

// Read returns those extended attributes of an open file that may pass
// to another file.
func Read(fd int) (map[string][]byte, error) {
	names, err := List(fd)
	if len(names) == 0 {
		return nil, err
	}
	values := make(map[string][]byte, len(names))
	for _, name := range names {
		if values[name], err = readSized(func(p []byte) (int, error) { return unix.Fgetxattr(fd, name, p) }); err != nil {
			return nil, fmt.Errorf("reading the attribute %q: %w", name, err)
		}
	}
	return values, nil
}

// List returns the names of the attributes that [Read] would return.
func List(fd int) ([]string, error) {
	list, err := readSized(func(p []byte) (int, error) { return unix.Flistxattr(fd, p) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	}
	names := strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
	return slices.DeleteFunc(names, func(name string) bool { return !IsCarried(name) }), err
}

// readSized makes a system call that returns the size it needs when it is given no buffer.
func readSized(call func([]byte) (int, error)) ([]byte, error) {
	for {
		size, err := call(nil)
		if size <= 0 || err != nil {
			return []byte{}, err
		}
		buffer := make([]byte, size)
		if size, err = call(buffer); !errors.Is(err, unix.ERANGE) { // otherwise it has grown
			return buffer[:max(size, 0)], err
		}
	}
}

// DefaultMode returns the permissions that an open directory's default ACL allows
// to new files, if it has one.
func DefaultMode(fd int) (perm fs.FileMode, ok bool) {
	acl, err := readSized(func(p []byte) (int, error) { return unix.Fgetxattr(fd, defaultACL, p) })
	if err != nil || len(acl) < aclHeaderSize {
		return 0, false
	}
	for entry := range slices.Chunk(acl[aclHeaderSize:], aclEntrySize) {
		if len(entry) < aclEntrySize {
			break
		}
		// The mask comes after the group, and takes its place in the permissions.
		if shift, ok := aclShifts[binary.LittleEndian.Uint16(entry)]; ok {
			perm = perm&^(7<<shift) | fs.FileMode(entry[2]&7)<<shift
		}
	}
	return perm, true
}

// SetDefaultMode gives an open directory a default ACL that names nobody and
// allows perm. If limited is false, it removes the default ACL.
func SetDefaultMode(fd int, perm fs.FileMode, limited bool) error {
	if !limited {
		_ = unix.Fremovexattr(fd, defaultACL) // systems differ in how they say that there is none
		return nil
	}
	acl := binary.LittleEndian.AppendUint32(nil, aclVersion)
	for _, tag := range []uint16{aclOwner, aclGroup, aclOther} {
		acl = binary.LittleEndian.AppendUint16(acl, tag)
		acl = append(acl, byte(perm>>aclShifts[tag]&7), 0, 0, 0, 0, 0)
	}
	return unix.Fsetxattr(fd, defaultACL, acl, 0)
}

// An ACL is a version followed by entries, each a tag, permissions and an id.
const (
	aclVersion    = 2
	aclHeaderSize = 4
	aclEntrySize  = 8

	aclOwner      = 0x01
	aclNamedUser  = 0x02
	aclGroup      = 0x04
	aclNamedGroup = 0x08
	aclMask       = 0x10
	aclOther      = 0x20

	aclNoID = 1<<32 - 1
)

var aclShifts = map[uint16]int{aclOwner: 6, aclGroup: 3, aclMask: 3, aclOther: 0}

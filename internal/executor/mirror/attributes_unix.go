//go:build unix

package mirror

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/diskfs/xattr"
)

// userAttributes returns the extended attributes that a mirror shows. The rest,
// such as ACLs, name users or need privileges that a sandbox does not have.
func userAttributes(fd int) map[string][]byte {
	all, _ := xattr.Read(fd) // the real file keeps those that are not shown
	maps.DeleteFunc(all, func(name string, _ []byte) bool { return !strings.HasPrefix(name, "user.") })
	return all
}

// copyAttributes returns the names of the attributes that the mirror could take.
func copyAttributes(to, from int) (names []string) {
	for name, value := range userAttributes(from) {
		if unix.Fsetxattr(to, name, value, 0) == nil {
			names = append(names, name)
		}
	}
	return names
}

// attributesSince returns a file's attributes, with a nil value for each of the
// names that it no longer has, and the names that it has now.
func attributesSince(fd int, had []string) (values map[string][]byte, names []string) {
	values = userAttributes(fd)
	names = slices.Collect(maps.Keys(values))
	for _, name := range had {
		if values == nil {
			values = map[string][]byte{}
		}
		if _, has := values[name]; !has {
			values[name] = nil
		}
	}
	return values, names
}

// syncDefaultMode makes new files in a directory get the permissions that they
// would get in the source.
func (s *syncer) syncDefaultMode(p string) error {
	perm, limited := s.src.DefaultMode(s.ctx, p)
	// A directory inherits its default from its parent, so once one has had a
	// default, any may have one that it should not.
	if s.root.HadDefaults = s.root.HadDefaults || limited; !s.root.HadDefaults {
		return nil
	}
	d, err := s.open(p)
	if isMoved(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer d.close()
	if err := xattr.SetDefaultMode(int(d), perm, limited); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

//go:build unix

package xattr

import (
	"encoding/binary"
	"io/fs"
	"maps"
	"slices"
)

// Narrow returns the permissions and attributes for a file that cannot have all that
// its predecessor had, such that nobody gains any access.
//
// An ACL loses the users and groups that this user namespace has no id for, which
// cannot be set. They then count among the groups or the others, so those keep no
// permission that they lacked. If sameGroup is false, the same holds between the
// file's group and the others.
func Narrow(perm fs.FileMode, values map[string][]byte, sameGroup bool) (fs.FileMode, map[string][]byte) {
	values = maps.Clone(values)
	if acl, ok := values[defaultACL]; ok {
		values[defaultACL], _ = narrowACL(acl, sameGroup)
	}
	if acl, ok := values[accessACL]; ok { // the mode's group bits are the ACL's mask
		var limit byte
		values[accessACL], limit = narrowACL(acl, sameGroup)
		return perm&^7 | perm&fs.FileMode(limit), values
	}
	if !sameGroup {
		both := perm >> 3 & perm & 7
		perm = perm&^0o77 | both<<3 | both
	}
	return perm, values
}

// narrowACL also returns the most that the others may have.
func narrowACL(acl []byte, sameGroup bool) (narrowed []byte, limit byte) {
	if len(acl)%aclEntrySize != aclHeaderSize {
		return acl, 7
	}
	entries := slices.Collect(slices.Chunk(slices.Clone(acl[aclHeaderSize:]), aclEntrySize))
	tag := binary.LittleEndian.Uint16
	isLost := func(e []byte) bool {
		return (tag(e) == aclNamedUser || tag(e) == aclNamedGroup) && binary.LittleEndian.Uint32(e[4:]) == aclNoID
	}
	mask := byte(7)
	if at := slices.IndexFunc(entries, func(e []byte) bool { return tag(e) == aclMask }); at >= 0 {
		mask = entries[at][2]
	}
	limit = 7
	for _, e := range entries {
		if isLost(e) || !sameGroup && (tag(e) == aclGroup || tag(e) == aclNamedGroup) {
			limit &= e[2] & mask
		}
	}
	others := entries[max(len(entries)-1, 0):] // they come last
	narrowed = slices.Clone(acl[:aclHeaderSize])
	for _, e := range entries {
		if tag(e) == aclGroup && !sameGroup {
			e[2] &= others[0][2]
		}
		if tag(e) == aclGroup || tag(e) == aclNamedGroup || tag(e) == aclOther {
			e[2] &= limit
		}
		if !isLost(e) {
			narrowed = append(narrowed, e...)
		}
	}
	return narrowed, limit
}

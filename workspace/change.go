package workspace

import "io/fs"

// Kind is the type of a [Node].
type Kind string

// The kinds of node.
const (
	File    Kind = "file"
	Dir     Kind = "dir"
	Symlink Kind = "symlink"
)

// A Node describes a file, a directory or a symbolic link at one moment.
type Node struct {
	Kind Kind        `json:"kind"`
	Mode fs.FileMode `json:"mode"` // permission bits only
	Size int64       `json:"size,omitempty"`
	// Hash is the hexadecimal SHA-256 of a file's bytes or a link's target.
	Hash string `json:"hash,omitempty"`

	// The remaining fields are set only for what is on a disk. A difference in them
	// is never a conflict.

	// ModTime is the modification time of a file or a link, in RFC 3339 format. If
	// it is empty, the file gets the time at which it is written.
	ModTime string `json:"mod_time,omitempty"`
	// Owner is "uid:gid". It is empty for a new file, which gets the owner, the
	// group and the ACL that its folder hands down.
	Owner string `json:"owner,omitempty"`
	// Attributes is the hash under which the ACLs, the extended attributes and a
	// folder's setgid and sticky bits are stored. It is empty if there are none.
	Attributes string `json:"attributes,omitempty"`
}

// A Change turns one path from Before into After. Before is nil if the change
// creates the path, and After is nil if it deletes the path.
type Change struct {
	Path   string `json:"path"`
	Before *Node  `json:"before,omitempty"`
	After  *Node  `json:"after,omitempty"`
}

// A ChangeSet summarizes changes that are judged and applied together. The agent
// can list all the changes of a set, a page at a time, and show their diffs.
//
// The counts, the preview and the listing leave out git's objects, refs, logs,
// index and operation state, which Git describes instead. Git's configuration and
// hooks are listed like any other file.
type ChangeSet struct {
	ID       string `json:"id"`
	Added    int    `json:"added,omitempty"`
	Modified int    `json:"modified,omitempty"`
	Deleted  int    `json:"deleted,omitempty"`
	// Preview holds all the changes of a small set and some of a large one.
	Preview []Change `json:"preview,omitempty"`
	// Git holds what the set does to each git repository that it changes.
	Git []GitChange `json:"git,omitempty"`
}

// Len returns the number of changes to files and folders. It is zero for a set
// that only commits: see [ChangeSet.Empty].
func (s ChangeSet) Len() int { return s.Added + s.Modified + s.Deleted }

// Empty reports whether the set changes neither a file nor a git repository.
func (s ChangeSet) Empty() bool { return s.Len() == 0 && len(s.Git) == 0 }

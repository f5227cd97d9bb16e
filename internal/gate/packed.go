package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"
	"unique"

	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// A packedChange is a [stagedChange] in half the memory, since one command may stage
// a hundred thousand. What most of them have in common is stored once.
type packedChange struct {
	before, after *packedNode
	common        unique.Handle[commonChange]
}

type commonChange struct {
	verdict           policy.Verdict
	ownPath           bool // the verdict's path is that of the change, and is left out
	unreadable, blind bool
}

type packedNode struct {
	common   unique.Handle[commonNode]
	size     int64
	modified int64
	hash     [sha256.Size]byte
}

// A commonNode keeps a hash or a time as text only if packing would alter it.
type commonNode struct {
	node
	packedHash, packedTime bool
}

func (d stagedChange) pack(name string) packedChange {
	common := commonChange{d.verdict, d.verdict.Path == name, d.unreadable, d.blind}
	if common.ownPath {
		common.verdict.Path = ""
	}
	return packedChange{packNode(d.before), packNode(d.after), unique.Make(common)}
}

func (p packedChange) unpack(name string) stagedChange {
	common := p.common.Value()
	if common.ownPath {
		common.verdict.Path = name
	}
	return stagedChange{p.before.unpack(), p.after.unpack(), common.verdict, common.unreadable, common.blind}
}

func (p packedChange) change(name string) workspace.Change {
	return workspace.Change{Path: name, Before: p.before.unpack(), After: p.after.unpack()}
}

func packNode(n *node) *packedNode {
	if n == nil {
		return nil
	}
	p, common := &packedNode{size: n.Size, modified: modTimeOf(n).UnixNano()}, commonNode{node: *n}
	hash, _ := hex.DecodeString(n.Hash)
	copy(p.hash[:], hash)
	if common.packedHash = p.hashText() == n.Hash; common.packedHash {
		common.Hash = ""
	}
	if common.packedTime = p.timeText() == n.ModTime; common.packedTime {
		common.ModTime = ""
	}
	common.Size = 0
	p.common = unique.Make(common)
	return p
}

func (p *packedNode) hashText() string { return hex.EncodeToString(p.hash[:]) }
func (p *packedNode) timeText() string { return formatTime(time.Unix(0, p.modified)) }

func (p *packedNode) unpack() *node {
	if p == nil {
		return nil
	}
	common := p.common.Value()
	n := common.node
	if n.Size = p.size; common.packedHash {
		n.Hash = p.hashText()
	}
	if common.packedTime {
		n.ModTime = p.timeText()
	}
	return &n
}

// stagedChanges holds changes by directory and then by name, so that no full path is
// kept for each. The zero value is empty.
type stagedChanges struct {
	dirs  map[string]map[string]packedChange
	count int
}

func (s *stagedChanges) get(name string) (packedChange, bool) {
	dir := parent(name)
	p, ok := s.dirs[dir][after(name, dir)]
	return p, ok
}

func (s *stagedChanges) put(name string, p packedChange) {
	dir := parent(name)
	if s.dirs == nil {
		s.dirs = map[string]map[string]packedChange{}
	}
	entries := s.dirs[dir]
	if entries == nil {
		entries = map[string]packedChange{}
		s.dirs[dir] = entries
	}
	before := len(entries)
	entries[strings.Clone(after(name, dir))] = p
	s.count += len(entries) - before
}

// all yields every change with its path, in no order.
func (s *stagedChanges) all(yield func(string, packedChange) bool) {
	for dir, entries := range s.dirs {
		for base, p := range entries {
			if !yield(join(dir, base), p) {
				return
			}
		}
	}
}

// stagedAt returns a copy of the change that is staged for a path, or nil. It is
// called with v.writing or v.mu held.
func (v *View) stagedAt(name string) *stagedChange {
	p, ok := v.staged.get(name)
	if !ok {
		return nil
	}
	return new(p.unpack(name))
}

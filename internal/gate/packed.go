package gate

import (
	"crypto/sha256"
	"encoding/hex"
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

// stagedAt returns a copy of the change that is staged for a path, or nil. It is
// called with v.writing or v.mu held.
func (v *View) stagedAt(name string) *stagedChange {
	p, ok := v.staged[name]
	if !ok {
		return nil
	}
	return new(p.unpack(name))
}

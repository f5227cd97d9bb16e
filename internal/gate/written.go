package gate

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

const ruleUnreadable = "built-in default (a command replaced a file that it could not read, and may have meant to add to it)"

// Written describes a file, a directory or a link that a command wrote.
type Written struct {
	Mode    fs.FileMode
	Content io.Reader // a file's bytes, a link's target, or nil for a directory
	// From is the path on the same mount that the command moved it from, if any.
	From string
	// Modified is zero if the command left the time as it was.
	Modified time.Time
	// Dated says that the command chose that time, and did not get it by writing.
	Dated bool
	// Extended holds extended attributes to set. A nil value removes one.
	Extended map[string][]byte
}

// describeWritten gives n the time and the attributes that a command left at p:
// those of the file that it was before, with the command's changes.
func (v *View) describeWritten(ctx context.Context, p resolvedPath, n *node, w Written) error {
	if !v.w.gate.mountOf(p.path).onDisk() {
		return nil
	}
	if w.From == "" && isDir(n) {
		return nil
	}
	name, was := p.path, p.item
	if w.From != "" {
		var err error
		if was, err = v.w.lstat(ctx, w.From); err != nil {
			return err
		}
		name = w.From
	}
	var attributes diskfs.Attributes
	if was.exists && was.Mode.Type() == w.Mode.Type() {
		if n.ModTime = timeOf(was); isDir(n) && n.Mode == was.Mode.Perm()|diskfs.OwnerAccess {
			n.Mode = was.Mode.Perm() // the mirror gives the owner full access to every directory
		}
		if w.From != "" || len(w.Extended) > 0 {
			var err error
			if attributes, err = v.w.readAttributes(ctx, name); err != nil {
				return err
			}
		}
	}
	if !w.Modified.IsZero() {
		n.ModTime = formatTime(w.Modified)
	}
	if attributes.Extended == nil && len(w.Extended) > 0 {
		attributes.Extended = map[string][]byte{}
	}
	maps.Copy(attributes.Extended, w.Extended)
	maps.DeleteFunc(attributes.Extended, func(_ string, value []byte) bool { return value == nil })
	return v.storeAttributes(ctx, n, attributes)
}

// judgeWritten amends the change that was just staged at p for a command.
func (v *View) judgeWritten(ctx context.Context, p resolvedPath, w Written) error {
	d := v.stagedAt(p.path)
	if d.before == nil || isDir(d.before) {
		return nil
	}
	it, err := v.w.lstat(ctx, p.path)
	if err != nil {
		return err
	}
	readable := v.readable(resolvedPath{item: it, requested: p.path, path: p.path})
	v.mu.Lock()
	defer v.mu.Unlock()
	if !readable {
		d.verdict, d.blind = stricter(d.verdict, needsApproval(p.path, ruleUnreadable)), true
		v.record(p.path, *d)
	} else if !w.Dated && isTouch(workspace.Change{Before: d.before, After: d.after}) {
		v.touches = append(v.touches, p.path)
	}
	return nil
}

// SettleTouches drops the changes that only give a file the present time, if the
// rules deny them or nothing else makes the call wait for approval. Many programs
// rewrite files with the same bytes, and that is not worth a question. It returns
// the paths whose times are left as they were.
func (v *View) SettleTouches(ctx context.Context) (left []string, err error) {
	v.writing.Lock()
	defer v.writing.Unlock()
	var waiting []string
	for _, name := range v.touches {
		d := v.stagedAt(name)
		if d == nil { // it was denied at once
			left = append(left, name)
			continue
		}
		verdict, err := v.judgeStaged(ctx, workspace.Change{Path: name, Before: d.before, After: d.after}, d)
		switch {
		case err != nil:
			return nil, err
		case verdict.Mode == policy.Deny:
			left = append(left, name)
		case verdict.Mode == policy.Interrupt:
			waiting = append(waiting, name)
		}
	}
	v.touches = nil
	if slices.Sort(waiting); len(waiting) > 0 && !v.waitsBesides(waiting) {
		left = append(left, waiting...)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, name := range left {
		if d := v.stagedAt(name); d != nil {
			d.after = d.before
			v.record(name, *d)
		}
	}
	return left, nil
}

// waitsBesides reports whether a staged change to any but some sorted paths needs approval.
func (v *View) waitsBesides(paths []string) bool {
	for name, p := range v.staged.all {
		d := p.unpack(name)
		if _, listed := slices.BinarySearch(paths, name); !listed && d.verdict.Mode == policy.Interrupt && !sameNode(d.before, d.after) {
			return true
		}
	}
	return false
}

// DenyHalfMoves denies the deletion of files that a command moved to where they
// are not kept, and reports whether there are any. [View.Finalize] then refuses
// the whole call. It asks movedTo for that place about each deleted file whose
// content the call keeps nowhere else.
func (v *View) DenyHalfMoves(movedTo func(path string, file workspace.Node) string) (found bool) {
	v.writing.Lock()
	defer v.writing.Unlock()
	kept := map[string]bool{}
	for _, p := range v.staged.all {
		if after := p.after.unpack(); after != nil && after.Size > 0 {
			kept[after.Hash] = true
		}
	}
	for _, name := range v.stagedPaths() {
		d := v.stagedAt(name)
		if d.after != nil || d.before == nil || d.before.Kind != fileKind || kept[d.before.Hash] {
			continue
		}
		if place := movedTo(name, *d.before); place != "" {
			v.drop(denial(policy.Write, name, "built-in default (half of a move: the file went to "+place+", which does not reach the real files)"))
			found = true
		}
	}
	return found
}

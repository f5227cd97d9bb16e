package gate

import (
	"context"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/policy"
)

// A stagedChange is the change that a view has staged for one path.
type stagedChange struct {
	before, after *node
	verdict       policy.Verdict // the strictest among the names by which the path was written
	// unreadable marks a write of identical content over a file that the call may
	// not read. The write still counts as a change. Otherwise the call could use it
	// to confirm a guess at the content.
	unreadable bool
	// blind marks a command's write over a file that was hidden from it.
	blind bool
}

// put stores content in the blobs, and stages its node and any missing parents.
// If put fails, nothing is staged.
func (v *View) put(ctx context.Context, p resolvedPath, n *node, content io.Reader) error {
	var missing []string
	for dir := parent(p.path); !p.exists; dir = parent(dir) {
		it, err := v.lstat(ctx, dir)
		if err != nil {
			return err
		}
		if it.exists && !it.isDir() {
			return pathError("write", p.requested, syscall.ENOTDIR)
		}
		if it.exists && !it.implied || dir == "/" {
			break
		}
		missing = append(missing, dir)
	}
	d, err := v.startChange(ctx, p)
	if err != nil {
		return err
	}
	if v.staged.count+len(missing) >= MaxChanges {
		return errTooMany
	}
	if !isDir(n) {
		if n.Hash, n.Size, err = v.w.store(ctx, content); err != nil {
			return pathError("write", p.requested, err)
		}
	}
	if d.before != nil && d.before.Kind == n.Kind && n.Owner == "" {
		n.Owner, n.Attributes = d.before.Owner, d.before.Attributes
	}
	d.after, d.unreadable = n, d.before != nil && sameNode(d.before, n) && !v.readable(p)
	if d.unreadable && isDir(n) {
		d.unreadable = p.verdict.Mode == policy.Deny
	}
	var missingPerm fs.FileMode
	if len(missing) > 0 {
		missingPerm = v.newMode(ctx, missing[len(missing)-1], fs.ModePerm)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, dir := range missing {
		above := stagedChange{after: &node{Kind: dirKind, Mode: missingPerm}}
		if old := v.stagedAt(dir); old != nil {
			above.before, above.verdict = old.before, old.verdict
		}
		v.record(dir, above)
	}
	v.record(p.path, d)
	return nil
}

// startChange returns a stagedChange for p with its before side filled in. If p
// is not staged yet, it stores p's current content in the blobs.
func (v *View) startChange(ctx context.Context, p resolvedPath) (stagedChange, error) {
	if d := v.stagedAt(p.path); d != nil {
		return stagedChange{before: d.before, verdict: stricter(d.verdict, p.verdict)}, nil
	}
	d := stagedChange{verdict: p.verdict}
	switch {
	case !utf8.ValidString(p.path):
		return d, pathError("write", strings.ToValidUTF8(p.requested, "?"), errNotUTF8)
	case p.special():
		return d, pathError("write", p.requested, diskfs.ErrSpecial)
	case p.Size > MaxFileSize:
		return d, pathError("write", p.requested, errTooLarge)
	case p.exists && !p.implied:
		d.before = nodeOf(p.item)
	}
	if d.before != nil && v.w.gate.mountOf(p.path).onDisk() {
		attributes, err := v.w.readAttributes(ctx, p.path)
		if err == nil {
			err = v.storeAttributes(ctx, d.before, attributes)
		}
		if err != nil {
			return d, err
		}
		d.before.ModTime = timeOf(p.item)
	}
	if d.before != nil && !isDir(d.before) && d.before.Hash == "" {
		r, err := v.w.content(ctx, p.path, p.item)
		if err != nil {
			return d, err
		}
		defer r.Close()
		if d.before.Hash, d.before.Size, err = v.w.store(ctx, r); err != nil {
			return d, pathError("read", p.requested, err)
		}
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	if seen, ok := v.seen[p.path]; ok && !seen.matches(p.item, d.before) {
		return d, &ConflictError{[]string{p.requested}}
	}
	return d, nil
}

// record is called with v.mu held.
func (v *View) record(name string, d stagedChange) { v.staged.put(name, d.pack(name)) }

// store puts content of at most MaxFileSize bytes in the blobs.
func (f *files) store(ctx context.Context, content io.Reader) (hash string, size int64, err error) {
	if content == nil {
		content = strings.NewReader("")
	}
	if sized, ok := content.(interface{ Len() int }); !ok || sized.Len() > MaxFileSize {
		content = &boundedReader{content, MaxFileSize}
	}
	return f.blobs.Put(ctx, content)
}

type boundedReader struct {
	io.Reader
	left int64
}

func (r *boundedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if r.left -= int64(n); r.left < 0 {
		return n, errTooLarge
	}
	return n, err
}

// Discard drops all staged changes.
func (v *View) Discard() {
	v.writing.Lock()
	defer v.writing.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.staged, v.repos, v.touches, v.dropped = stagedChanges{}, nil, nil, dropped{}
}

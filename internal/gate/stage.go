package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// The permissions of what is created without any.
const (
	filePerm = 0o644
	dirPerm  = 0o755
)

// A draft is a staged change.
type draft struct {
	before, after *node
	verdict       policy.Verdict // of the names that it was reached by
	// blind is a write over what the call may not read. It counts as a change
	// even if it is none, since the difference would confirm a guess.
	blind bool
}

// Write stages a file's new content. It follows links, creates parents and
// keeps an existing file's mode. If the view has read the file whole, and it has
// changed since, the error is a [*ConflictError].
func (v *View) Write(ctx context.Context, path string, content io.Reader) error {
	name, err := rules.Clean(path)
	if err != nil {
		return err
	}
	v.writing.Lock()
	defer v.writing.Unlock()
	p, err := v.resolve(ctx, policy.Write, name, true)
	if err != nil {
		return err
	}
	file := &node{Kind: fileKind, Mode: filePerm}
	if p.verdict.Mode != policy.Deny {
		if p.isDir() {
			return errors.Join(v.admit(p), pathError("write", name, syscall.EISDIR))
		}
		if p.exists {
			file.Mode = p.Mode.Perm()
		}
		if content, err = v.screen(ctx, &p, file, content); err != nil {
			return err
		}
	}
	if err := v.admit(p); err != nil {
		return err
	}
	return renamed(v.put(ctx, p, file, content), name)
}

// screen adds to a place's verdict what the new node and its content give
// cause for. It returns the content, still unread.
func (v *View) screen(ctx context.Context, p *place, n *node, content io.Reader) (io.Reader, error) {
	if n.Kind != fileKind {
		return content, nil
	}
	shape, err := v.judgeShape(ctx, p.path, n)
	if p.verdict = stricter(p.verdict, shape); err != nil || !v.isMemory(*p) {
		p.verdict.Path = p.named
		return content, err
	}
	text, verdict, err := v.judgeMemory(ctx, *p, content)
	p.verdict = stricter(p.verdict, verdict)
	p.verdict.Path = p.named
	return strings.NewReader(text), err
}

// Stage stages exactly the node that mode says at exactly that path, following
// no link and replacing whatever is there. A directory's content is nil, and a
// link's is its target. Denials are left for [View.Seal] to report.
func (v *View) Stage(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error {
	name, err := rules.CleanExact(path)
	if err != nil {
		return err
	}
	v.writing.Lock()
	defer v.writing.Unlock()
	it := item{Stat: diskfs.Stat{Mode: mode}, exists: true}
	if it.special() {
		v.drop(denial(policy.Write, name, "pipes, sockets and devices are not kept"))
		return nil
	}
	n := nodeOf(it)
	p, err := v.exactly(ctx, name)
	switch {
	case err != nil:
		return err
	case isDir(n) && (p.isDir() || !p.exists):
		return v.stageDir(ctx, p, n)
	case p.verdict.Mode != policy.Deny:
		if content, err = v.screen(ctx, &p, n, content); err != nil {
			return err
		}
	}
	if p.verdict.Mode == policy.Deny {
		return v.dropUnlessSame(ctx, p, n, content)
	}
	if p.isDir() {
		if gone, err := v.sweep(ctx, p); err != nil {
			return err
		} else if !gone {
			v.drop(denial(policy.Write, name, ruleKeepsFiles))
			return nil
		}
	}
	return v.put(ctx, p, n, content)
}

// exactly returns the place of a path itself, judged for writing. Unlike
// resolve it looks at a denied path too, so the caller must not tell what it saw.
func (v *View) exactly(ctx context.Context, name string) (place, error) {
	if err := ctx.Err(); err != nil {
		return place{}, err
	}
	p := place{named: name, path: name, verdict: v.judge(policy.Write, name)}
	it, err := v.lstat(ctx, name)
	if err != nil && p.verdict.Mode != policy.Deny {
		return p, err
	}
	p.item, p.verdict = it, v.judgeHardLinks(p.verdict, it)
	return p, nil
}

// readable reports whether the call may read a place without asking.
func (v *View) readable(p place) bool {
	verdict := inherit(v.judge(policy.Read, p.path), v.w.judgeName(policy.Read, p.named))
	return v.judgeHardLinks(verdict, p.item).Mode == policy.Allow
}

// visible is readable, or a directory on the way to something that is.
func (v *View) visible(ctx context.Context, p place) (bool, error) {
	if ok := v.readable(p); ok || !p.isDir() {
		return ok, nil
	}
	return v.leads(ctx, p, policy.Allow)
}

// stageDir stages a directory even if it is denied: Seal lets it pass if an allowed change needs it.
func (v *View) stageDir(ctx context.Context, p place, dir *node) error {
	if p.isDir() {
		visible, err := v.visible(ctx, p)
		switch {
		case err != nil:
			return err
		case !visible: // the call took it for new, and must not learn otherwise
			dir.Mode = p.Mode.Perm()
		case p.Mode.Perm() == dir.Mode || p.implied || p.path == v.w.gate.mountOf(p.path).Path:
			return nil
		}
	}
	err := v.put(ctx, p, dir, nil)
	if errors.Is(err, syscall.ENOTDIR) && p.verdict.Mode == policy.Deny {
		v.drop(p.verdict)
		return nil
	}
	return err
}

// dropUnlessSame reports a denied change, unless it is a mere copy of what the call could read there.
func (v *View) dropUnlessSame(ctx context.Context, p place, n *node, content io.Reader) error {
	if p.exists && !isDir(n) && v.readable(p) {
		var err error
		if n.Hash, n.Size, err = digest(content); err != nil {
			return pathError("write", p.named, err)
		}
		if same, err := v.w.matches(ctx, p.path, p.item, n); same || err != nil {
			return err
		}
	}
	v.drop(p.verdict)
	return nil
}

// put stores a content, and stages its node and the missing parents. After an error nothing is staged.
func (v *View) put(ctx context.Context, p place, n *node, content io.Reader) error {
	var missing []string
	for dir := parent(p.path); !p.exists; dir = parent(dir) {
		it, err := v.lstat(ctx, dir)
		if err != nil {
			return err
		}
		if it.exists && !it.isDir() {
			return pathError("write", p.named, syscall.ENOTDIR)
		}
		if it.exists && !it.implied || dir == "/" {
			break
		}
		missing = append(missing, dir)
	}
	d, err := v.draftOf(ctx, p)
	if err != nil {
		return err
	}
	if len(v.staged)+len(missing) >= MaxChanges {
		return errTooMany
	}
	if !isDir(n) {
		if n.Hash, n.Size, err = v.w.store(ctx, content); err != nil {
			return pathError("write", p.named, err)
		}
	}
	d.after, d.blind = n, d.before != nil && sameNode(d.before, n) && !v.readable(p)
	if d.blind && isDir(n) {
		d.blind = p.verdict.Mode == policy.Deny
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, dir := range missing {
		above := draft{after: &node{Kind: dirKind, Mode: dirPerm}}
		if old := v.staged[dir]; old != nil {
			above.before, above.verdict = old.before, old.verdict
		}
		v.record(dir, above)
	}
	v.record(p.path, d)
	return nil
}

// draftOf returns a place's draft, or starts one by storing what is there now.
func (v *View) draftOf(ctx context.Context, p place) (draft, error) {
	if d := v.staged[p.path]; d != nil {
		return draft{before: d.before, verdict: stricter(d.verdict, p.verdict)}, nil
	}
	d := draft{verdict: p.verdict}
	switch {
	case !utf8.ValidString(p.path):
		return d, pathError("write", strings.ToValidUTF8(p.named, "?"), errNotUTF8)
	case p.special():
		return d, pathError("write", p.named, diskfs.ErrSpecial)
	case p.Size > MaxFileSize:
		return d, pathError("write", p.named, errTooLarge)
	case p.exists && !p.implied:
		d.before = nodeOf(p.item)
	}
	if d.before != nil && !isDir(d.before) && d.before.Hash == "" {
		r, err := v.w.content(ctx, p.path, p.item)
		if err != nil {
			return d, err
		}
		defer r.Close()
		if d.before.Hash, d.before.Size, err = v.w.store(ctx, r); err != nil {
			return d, pathError("read", p.named, err)
		}
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	if seen, ok := v.seen[p.path]; ok && !seen.is(p.item, d.before) {
		return d, &ConflictError{[]string{p.named}}
	}
	return d, nil
}

// record is called with v.mu held.
func (v *View) record(name string, d draft) {
	if v.staged == nil {
		v.staged, v.stagedIn = map[string]*draft{}, map[string][]string{}
	}
	if v.staged[name] == nil {
		v.stagedIn[parent(name)] = append(v.stagedIn[parent(name)], name)
	}
	v.staged[name] = &d
}

// store puts a content of at most MaxFileSize in the blobs.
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

// Discard forgets what is staged.
func (v *View) Discard() {
	v.writing.Lock()
	defer v.writing.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.staged, v.stagedIn, v.dropped = nil, nil, dropped{}
}

// WriteInternal writes a file below [ResultsDir] or [HistoryDir], which no call can.
func (w *Workspace) WriteInternal(ctx context.Context, path string, content []byte, j Journal) error {
	name, err := rules.CleanExact(path)
	if err != nil {
		return err
	}
	if !below(name, ResultsDir) && !below(name, HistoryDir) {
		return fmt.Errorf("gate: %s is not below %s or %s", name, ResultsDir, HistoryDir)
	}
	v := w.View(DenyInterrupts)
	it, err := w.lstat(ctx, name)
	if err != nil {
		return err
	}
	if it.isDir() {
		return pathError("write", name, syscall.EISDIR)
	}
	p := place{item: it, named: name, path: name}
	if err := v.put(ctx, p, &node{Kind: fileKind, Mode: filePerm}, bytes.NewReader(content)); err != nil {
		return err
	}
	var changes []workspace.Change
	for _, name := range v.stagedPaths() {
		changes = append(changes, workspace.Change{Path: name, Before: v.staged[name].before, After: v.staged[name].after})
	}
	set, err := newSet(ctx, w.blobs, changes, nil)
	if err != nil {
		return err
	}
	a := w.newApplier(set)
	a.touch(name)
	return a.apply(ctx, j, nil)
}

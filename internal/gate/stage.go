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

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// The permissions of new files and directories that are not on a disk.
const (
	filePerm = 0o644
	dirPerm  = 0o755
)

// Write stages a file's new content. It follows links, creates parent
// directories and keeps an existing file's mode and attributes. If the view has read the whole
// file and the file has changed since, Write returns a [*ConflictError].
func (v *View) Write(ctx context.Context, path string, content io.Reader) error {
	name, err := Clean(ctx, path)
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
			return errors.Join(v.authorize(p), pathError("write", name, syscall.EISDIR))
		}
		if p.exists {
			file.Mode = p.Mode.Perm()
		} else {
			file.Mode = v.newMode(ctx, p.path, 0o666)
		}
		if content, err = v.restoreSecrets(ctx, p, content); err != nil {
			return err
		}
		if content, err = v.judgeContent(ctx, &p, file, content); err != nil {
			return err
		}
	}
	if err := v.authorize(p); err != nil {
		return err
	}
	return withPath(v.put(ctx, p, file, content), name)
}

// newMode returns the permissions that a program would get if it asked for perm
// when creating a path and its missing parents.
func (v *View) newMode(ctx context.Context, name string, perm fs.FileMode) fs.FileMode {
	vol, err := v.w.volumeOf(ctx, name)
	if err != nil || vol.disk == nil {
		return perm & dirPerm
	}
	dir := parent(name)
	for ; below(dir, vol.Path); dir = parent(dir) {
		if it, _ := v.w.lstat(ctx, dir); it.isDir() && !it.implied {
			break
		}
	}
	if within(dir, vol.Path) {
		if allowed, ok := vol.disk.DefaultMode(vol.rel(dir)); ok {
			return perm & allowed
		}
	}
	return perm &^ diskfs.Umask()
}

// judgeContent updates p's verdict with the checks on the new node and its
// content. It may consume content, so the caller must use the returned reader.
func (v *View) judgeContent(ctx context.Context, p *resolvedPath, n *node, content io.Reader) (io.Reader, error) {
	if n.Kind != fileKind {
		return content, nil
	}
	byKind, err := v.judgeKind(ctx, p.path, n)
	if p.verdict = stricter(p.verdict, byKind); err != nil || !v.isMemory(*p) {
		p.verdict.Path = p.requested
		return content, err
	}
	text, verdict, err := v.judgeMemory(ctx, *p, content)
	p.verdict = stricter(p.verdict, verdict)
	p.verdict.Path = p.requested
	return strings.NewReader(text), err
}

// StageWritten stages what a command wrote, at exactly that path. It follows no link
// and replaces whatever is there. Unreadable files were hidden from the command, so
// replacing one needs approval. The caller must call [View.SettleTouches] after the
// last one. [View.Finalize] reports any denials.
func (v *View) StageWritten(ctx context.Context, path string, w Written) error {
	name, err := rules.CleanExact(path)
	if err != nil {
		return err
	}
	v.writing.Lock()
	defer v.writing.Unlock()
	it := item{Stat: diskfs.Stat{Mode: w.Mode}, exists: true}
	if it.special() {
		v.drop(denial(policy.Write, name, "pipes, sockets and devices are not kept"))
		return nil
	}
	n, content := nodeOf(it), w.Content
	p, err := v.resolveExact(ctx, name)
	if err == nil {
		err = v.describeWritten(ctx, p, n, w)
	}
	switch {
	case err != nil:
		return err
	case isDir(n) && (p.isDir() || !p.exists):
		return v.stageDir(ctx, p, n)
	case p.verdict.Mode != policy.Deny:
		if content, err = v.judgeContent(ctx, &p, n, content); err != nil {
			return err
		}
	}
	if p.verdict.Mode == policy.Deny {
		return v.dropUnlessSame(ctx, p, n, content)
	}
	if p.isDir() {
		if gone, err := v.removeVisible(ctx, p); err != nil {
			return err
		} else if !gone {
			v.drop(denial(policy.Write, name, ruleKeepsFiles))
			return nil
		}
	}
	if err := v.put(ctx, p, n, content); err != nil {
		return err
	}
	return v.judgeWritten(ctx, p, w)
}

// resolveExact judges a path for writing without following links. Unlike
// resolve, it also stats a denied path, so the caller must not reveal the
// result.
func (v *View) resolveExact(ctx context.Context, name string) (resolvedPath, error) {
	if err := ctx.Err(); err != nil {
		return resolvedPath{}, err
	}
	p := resolvedPath{requested: name, path: name, verdict: v.judge(policy.Write, name)}
	it, err := v.lstat(ctx, name)
	if err != nil && p.verdict.Mode != policy.Deny {
		return p, err
	}
	if it.exists && v.stagedAt(name) == nil && v.respell(ctx, name) != name {
		it = item{} // Finalize refuses the name, unless the file that has it is removed
	}
	p.item, p.verdict = it, v.judgeHardLinks(p.verdict, it)
	return p, nil
}

// readable reports whether the call may read p without approval.
func (v *View) readable(p resolvedPath) bool {
	verdict := inherit(v.judge(policy.Read, p.path), v.w.judgeName(policy.Read, p.requested))
	return v.judgeHardLinks(verdict, p.item).Mode == policy.Allow
}

// visible reports whether p is readable or is a directory that contains
// something readable.
func (v *View) visible(ctx context.Context, p resolvedPath) (bool, error) {
	if ok := v.readable(p); ok || !p.isDir() {
		return ok, nil
	}
	return v.hasReadable(ctx, p, policy.Allow)
}

// stageDir stages a directory even if it is denied. Finalize keeps the directory
// if an allowed change needs it.
func (v *View) stageDir(ctx context.Context, p resolvedPath, dir *node) error {
	if p.isDir() {
		visible, err := v.visible(ctx, p)
		switch {
		case err != nil:
			return err
		case !visible: // the call must not learn that the directory already exists
			*dir = node{Kind: dirKind, Mode: p.Mode.Perm()}
		case p.Mode.Perm() == dir.Mode && dir.Owner == "" || p.implied || p.path == v.w.gate.mountOf(p.path).Path:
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

// dropUnlessSame records a denied change, unless the file is readable and the
// change leaves it the same.
func (v *View) dropUnlessSame(ctx context.Context, p resolvedPath, n *node, content io.Reader) error {
	if p.exists && !isDir(n) && v.readable(p) {
		var err error
		if n.Hash, n.Size, err = digest(content); err != nil {
			return pathError("write", p.requested, err)
		}
		if same, err := v.w.matches(ctx, p.path, p.item, n); same || err != nil {
			if n.ModTime != "" && n.ModTime != timeOf(p.item) {
				v.touches = append(v.touches, p.path)
			}
			return err
		}
	}
	v.drop(p.verdict)
	return nil
}

// WriteInternal writes a file below [ResultsDir] or [HistoryDir], where tool
// calls cannot write.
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
	p := resolvedPath{item: it, requested: name, path: name}
	if err := v.put(ctx, p, &node{Kind: fileKind, Mode: filePerm}, bytes.NewReader(content)); err != nil {
		return err
	}
	set, err := newSet(ctx, w.blobs, v.changesAt(v.stagedPaths()), nil, nil)
	if err != nil {
		return err
	}
	a := w.newApplier(set)
	a.addMount(name)
	return a.apply(ctx, j, nil)
}

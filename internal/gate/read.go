package gate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"io/fs"
	"syscall"
	"time"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/policy"
)

// maxHashedRead is the size up to which a read is hashed to detect a concurrent
// edit. Larger files are compared by size and modification time.
const maxHashedRead = 4 << 20

// resolveForRead resolves and authorizes a path that the call asked to read.
func (v *View) resolveForRead(ctx context.Context, op, path string) (resolvedPath, error) {
	name, err := Clean(ctx, path)
	if err != nil {
		return resolvedPath{}, err
	}
	p, err := v.resolve(ctx, policy.Read, name, true)
	if err == nil && op != "open" && p.verdict.Mode != policy.Allow && p.path == name {
		p, err = v.allowAncestor(ctx, p)
	}
	if refused := v.authorize(p); refused != nil {
		return p, refused
	}
	if err == nil && !p.exists {
		err = pathError(op, name, fs.ErrNotExist)
	}
	return p, err
}

// allowAncestor allows a restricted path if it is a directory that contains
// something readable.
func (v *View) allowAncestor(ctx context.Context, p resolvedPath) (resolvedPath, error) {
	verdict, err := v.judgeDir(ctx, p.verdict, p.requested, p.path)
	if err == nil && verdict != p.verdict {
		p.verdict = verdict
		p.item, err = v.lstat(ctx, p.path)
	}
	return p, err
}

// Stat describes the file at a path, following links.
func (v *View) Stat(ctx context.Context, path string) (backend.Info, error) {
	p, err := v.resolveForRead(ctx, "stat", path)
	if err != nil {
		return backend.Info{}, err
	}
	return p.info(p.requested), nil
}

// Open opens the regular file at a path, following links.
func (v *View) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	p, err := v.resolveForRead(ctx, "open", path)
	if err != nil {
		return nil, err
	}
	r, err := v.open(ctx, &p, nil)
	if err != nil {
		if denied, ok := err.(*DeniedError); ok { //nolint:errorlint // open does not wrap it
			v.note(denied.Verdict)
		}
		return nil, err
	}
	if p.hash != "" {
		v.recordVersion(p.path, version{hash: p.hash})
		return r, nil
	}
	watched := &watchedReader{ReadCloser: r, view: v, path: p.path, version: version{size: p.Size, modified: p.Modified}}
	if p.Size <= maxHashedRead {
		watched.sum = sha256.New()
	}
	return watched, nil
}

// open opens an authorized path, through dir if dir is not nil. On disk it
// judges hard links after opening, so that the verdict is for the file that was
// actually opened.
func (v *View) open(ctx context.Context, p *resolvedPath, dir *diskfs.Dir) (io.ReadCloser, error) {
	switch {
	case p.Mode.IsDir():
		return nil, pathError("open", p.requested, syscall.EISDIR)
	case !p.Mode.IsRegular():
		return nil, pathError("open", p.requested, diskfs.ErrSpecial)
	}
	vol, err := v.w.volumeOf(ctx, p.path)
	if err != nil {
		return nil, err
	}
	if vol.disk == nil || p.hash != "" {
		r, err := v.w.content(ctx, p.path, p.item)
		v.noteIfInterrupt(p.verdict)
		return r, withPath(err, p.requested)
	}
	var file *diskfs.File
	switch {
	case p.mirror != nil:
		if file, err = p.mirror.Open(vol.rel(p.path)); err == nil {
			file.Stat.Links = p.Links
		}
	case dir != nil:
		file, err = dir.Open(after(p.path, parent(p.path)))
	default:
		file, err = vol.disk.Open(vol.rel(p.path))
	}
	if err != nil {
		v.noteIfInterrupt(p.verdict)
		return nil, pathError("open", p.requested, err)
	}
	p.Stat = file.Stat
	verdict := v.judgeHardLinks(p.verdict, p.item)
	if err := v.refusal(verdict); err != nil {
		_ = file.Close()
		return nil, err
	}
	v.noteIfInterrupt(verdict)
	return file, nil
}

func (v *View) noteIfInterrupt(verdict policy.Verdict) {
	if verdict.Mode == policy.Interrupt {
		v.note(verdict)
		v.rememberAsked(verdict, verdict.Path)
	}
}

// A version identifies the content that a call read: by hash, or else by size and time.
type version struct {
	hash     string
	size     int64
	modified time.Time
}

func (v *View) recordVersion(name string, seen version) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.stagedAt(name) != nil {
		return
	}
	if v.seen == nil {
		v.seen = map[string]version{}
	}
	v.seen[name] = seen
}

// matches reports whether a file, whose node is n, is still this version.
func (s version) matches(it item, n *node) bool {
	if n == nil || s.hash != "" {
		return n != nil && n.Hash == s.hash
	}
	return it.Size == s.size && it.Modified.Equal(s.modified)
}

// A watchedReader records a file's version in the view once the whole file has
// been read. See also [View.RecordPartialReads].
type watchedReader struct {
	io.ReadCloser
	view     *View
	path     string
	version  version
	sum      hash.Hash // nil for a large file
	read     int64
	recorded bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.read += int64(n)
	if r.sum != nil {
		r.sum.Write(p[:n])
	}
	if r.read >= r.version.size || err == io.EOF {
		if r.sum != nil {
			r.version.hash = hex.EncodeToString(r.sum.Sum(nil))
		}
		r.view.recordVersion(r.path, r.version)
		r.recorded = true
	}
	return n, err
}

func (r *watchedReader) Close() error {
	if r.view.partialReads && !r.recorded {
		if r.sum != nil {
			_, _ = io.Copy(io.Discard, r)
		}
		if !r.recorded {
			r.view.recordVersion(r.path, r.version)
		}
	}
	return r.ReadCloser.Close()
}

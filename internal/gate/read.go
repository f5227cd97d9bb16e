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
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// maxHashedRead is the size up to which a read is hashed to notice a racing
// edit. A larger file is known by its size and time.
const maxHashedRead = 4 << 20

// find resolves a path that the call names for reading, and admits it.
func (v *View) find(ctx context.Context, op, path string) (place, error) {
	name, err := rules.Clean(path)
	if err != nil {
		return place{}, err
	}
	p, err := v.resolve(ctx, policy.Read, name, true)
	if err == nil && op != "open" && p.verdict.Mode != policy.Allow && p.path == name {
		p, err = v.asAncestor(ctx, p)
	}
	if refused := v.admit(p); refused != nil {
		return p, refused
	}
	if err == nil && !p.exists {
		err = pathError(op, name, fs.ErrNotExist)
	}
	return p, err
}

// asAncestor lets a restricted path through if it is a directory on the way to something readable.
func (v *View) asAncestor(ctx context.Context, p place) (place, error) {
	verdict, err := v.judgeDir(ctx, p.verdict, p.named, p.path)
	if err == nil && verdict != p.verdict {
		p.verdict = verdict
		p.item, err = v.lstat(ctx, p.path)
	}
	return p, err
}

// Stat describes what a path leads to.
func (v *View) Stat(ctx context.Context, path string) (backend.Info, error) {
	p, err := v.find(ctx, "stat", path)
	if err != nil {
		return backend.Info{}, err
	}
	return p.info(p.named), nil
}

// Open streams the regular file that a path leads to.
func (v *View) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	p, err := v.find(ctx, "open", path)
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
		v.saw(p.path, version{hash: p.hash})
		return r, nil
	}
	watched := &watchedReader{ReadCloser: r, view: v, path: p.path, version: version{size: p.Size, modified: p.Modified}}
	if p.Size <= maxHashedRead {
		watched.sum = sha256.New()
	}
	return watched, nil
}

// open opens an admitted place, through its directory if that is open. On disk
// it judges the hard links of the very file that it opened.
func (v *View) open(ctx context.Context, p *place, dir *diskfs.Dir) (io.ReadCloser, error) {
	switch {
	case p.Mode.IsDir():
		return nil, pathError("open", p.named, syscall.EISDIR)
	case !p.Mode.IsRegular():
		return nil, pathError("open", p.named, diskfs.ErrSpecial)
	}
	vol, err := v.w.volumeOf(ctx, p.path)
	if err != nil {
		return nil, err
	}
	if vol.disk == nil || p.hash != "" {
		r, err := v.w.content(ctx, p.path, p.item)
		v.noteGated(p.verdict)
		return r, renamed(err, p.named)
	}
	var file *diskfs.File
	if dir != nil {
		file, err = dir.Open(after(p.path, parent(p.path)))
	} else {
		file, err = vol.disk.Open(vol.rel(p.path))
	}
	if err != nil {
		v.noteGated(p.verdict)
		return nil, pathError("open", p.named, err)
	}
	p.Stat = file.Stat
	verdict := v.judgeHardLinks(p.verdict, p.item)
	if err := v.refusal(verdict); err != nil {
		_ = file.Close()
		return nil, err
	}
	v.noteGated(verdict)
	return file, nil
}

func (v *View) noteGated(verdict policy.Verdict) {
	if verdict.Mode == policy.Interrupt {
		v.note(verdict)
	}
}

// A version identifies the content that a call read: by hash, or else by size and time.
type version struct {
	hash     string
	size     int64
	modified time.Time
}

func (v *View) saw(name string, seen version) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.staged[name] != nil {
		return
	}
	if v.seen == nil {
		v.seen = map[string]version{}
	}
	v.seen[name] = seen
}

// is reports whether a file, whose node is n, is still this version.
func (s version) is(it item, n *node) bool {
	if n == nil || s.hash != "" {
		return n != nil && n.Hash == s.hash
	}
	return it.Size == s.size && it.Modified.Equal(s.modified)
}

// A watchedReader tells its view which version of a file was read, once all of it was.
type watchedReader struct {
	io.ReadCloser
	view    *View
	path    string
	version version
	sum     hash.Hash // nil for a large file
	read    int64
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
		r.view.saw(r.path, r.version)
	}
	return n, err
}

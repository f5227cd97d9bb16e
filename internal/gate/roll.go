package gate

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// groupedSync is the size of set above which one sync of the file system beats one for each file.
const groupedSync = 32

// ownerAccess keeps a directory open to the changes below it until they are done.
const ownerAccess = 0o700

// A course is the way that a roller takes through a set.
type course int

const (
	forward course = iota // every file was just checked
	resume                // forward, from anywhere between the two sides
	back                  // likewise, to the other side
)

// A roller makes a set's writes.
type roller struct {
	*applier
	course  course
	writers map[*mount]*diskfs.Writer
	skipped map[string]bool // open directories to leave alone
	linked  bool            // a symbolic link has changed
	others  int             // how many of done are outside state mounts

	done    []workspace.Change
	neither []string
}

func (a *applier) newRoller(c course) *roller { return &roller{applier: a, course: c} }

func (r *roller) roll(ctx context.Context) error {
	step := func(fn func(context.Context, workspace.Change) error) func(workspace.Change) error {
		return func(c workspace.Change) error {
			if r.course == back {
				c = inverse(c)
			}
			if c.Path == r.contested {
				return nil
			}
			err := fn(ctx, c)
			switch {
			case !errors.Is(err, backend.ErrConflict):
				return pathError("write", c.Path, err)
			case r.course == forward:
				r.contested = c.Path
				return &ConflictError{[]string{c.Path}}
			}
			r.neither = append(r.neither, c.Path)
			return nil
		}
	}
	err := r.traverse(ctx, step(r.enter), step(r.leave))
	for m, writer := range r.writers {
		err = errors.Join(err, pathError("sync", m.Path, writer.Sync()))
	}
	if r.linked {
		r.gate.index.expire()
	}
	slices.SortFunc(r.done, byPath)
	return err
}

// enter makes a change, but for what has to wait until a directory's entries are done.
func (r *roller) enter(ctx context.Context, c workspace.Change) error {
	r.linked = r.linked || c.Before != nil && c.Before.Kind == symlinkKind || c.After != nil && c.After.Kind == symlinkKind
	due, err := r.due(ctx, c)
	switch {
	case err != nil:
		return err
	case !due:
		if isDir(c.Before) || isDir(c.After) {
			if r.skipped == nil {
				r.skipped = map[string]bool{}
			}
			r.skipped[c.Path] = true
		}
		return nil
	case isDir(c.After):
		if c.Before != nil && !isDir(c.Before) {
			err = r.removeUnlessDir(ctx, c.Path)
		}
		if err == nil {
			err = r.write(ctx, c.Path, &node{Kind: dirKind, Mode: c.After.Mode | ownerAccess})
		}
	case isDir(c.Before):
		if c.Before.Mode&ownerAccess != ownerAccess {
			return r.write(ctx, c.Path, &node{Kind: dirKind, Mode: c.Before.Mode | ownerAccess})
		}
		return nil
	case c.After == nil:
		err = r.remove(ctx, c.Path)
	default:
		err = r.write(ctx, c.Path, c.After)
	}
	if r.course != forward && isAbsent(err) { // its folder has gone
		r.neither = append(r.neither, c.Path)
		return nil
	}
	if err == nil {
		r.report(c)
	}
	return err
}

func (r *roller) leave(ctx context.Context, c workspace.Change) error {
	if r.skipped[c.Path] {
		delete(r.skipped, c.Path)
		return nil
	}
	if isDir(c.After) {
		if c.After.Mode&ownerAccess == ownerAccess {
			return nil
		}
		return r.write(ctx, c.Path, c.After)
	}
	if r.course != forward {
		list, err := r.list(ctx, c.Path, nil)
		if list.close(); err != nil {
			return err
		}
		if len(list.entries) > 0 {
			r.neither = append(r.neither, c.Path)
			return nil
		}
	}
	err := r.remove(ctx, c.Path)
	if err == nil && c.After != nil {
		err = r.write(ctx, c.Path, c.After)
	}
	if err == nil {
		r.report(c)
	}
	return err
}

// due reports whether a change is still to be made.
func (r *roller) due(ctx context.Context, c workspace.Change) (bool, error) {
	creates := c.Before == nil && isDir(c.After)
	if r.course == forward && !creates {
		return true, nil
	}
	it, err := r.lstat(ctx, c.Path)
	if err != nil {
		return false, err
	}
	if r.course == forward { // a folder that someone else made keeps its mode
		return !it.isDir() || it.implied, nil
	}
	if vol, err := r.volumeOf(ctx, c.Path); err == nil && vol.disk != nil && r.course == resume {
		if err := r.writer(vol).RemoveTemp(vol.rel(c.Path)); err != nil {
			return false, err
		}
	}
	done, err := r.matches(ctx, c.Path, it, c.After)
	if done && isDir(c.After) && (it.implied || it.Mode.Perm() != c.After.Mode) {
		return true, nil
	}
	if done {
		r.report(c)
	}
	if done || err != nil {
		return false, err
	}
	due, err := r.matches(ctx, c.Path, it, c.Before)
	if due = due || r.halfway(c, it); !due && err == nil {
		r.neither = append(r.neither, c.Path)
	}
	return due, err
}

// halfway reports whether a crash in the middle of a change would have left this.
func (r *roller) halfway(c workspace.Change, it item) bool {
	if c.After == nil {
		return false
	}
	if !it.exists { // between a directory and a file there is nothing
		return c.Before != nil && isDir(c.Before) != isDir(c.After)
	}
	// A power cut before a grouped sync can keep a file's name and lose its bytes.
	return r.set.Len() > groupedSync && c.After.Kind == fileKind && it.Mode.IsRegular() && it.Size == 0
}

func (r *roller) report(c workspace.Change) {
	if !r.gate.InState(c.Path) {
		if r.others++; r.others > maxReported {
			return
		}
	}
	r.done = append(r.done, c)
}

func (r *roller) writer(vol *volume) *diskfs.Writer {
	if r.writers[vol.mount] == nil {
		if r.writers == nil {
			r.writers = map[*mount]*diskfs.Writer{}
		}
		r.writers[vol.mount] = vol.disk.Writer(storage.Hash([]byte(r.set.ID))[:16], r.set.Len() > groupedSync)
	}
	return r.writers[vol.mount]
}

// lockedVolume is volumeOf for a change. A process that has lost its lock must
// not even take back its own writes: another may have finished the set since.
func (r *roller) lockedVolume(ctx context.Context, name string) (*volume, error) {
	vol, err := r.volumeOf(ctx, name)
	if err == nil && !vol.state && vol.disk == nil && r.gate.checkLocks != nil {
		err = r.gate.checkLocks()
	}
	return vol, err
}

func (r *roller) write(ctx context.Context, name string, n *node) error {
	vol, err := r.lockedVolume(ctx, name)
	if err != nil {
		return err
	}
	rel, mode := vol.rel(name), modeOf(n)
	if vol.records != nil && !isDir(n) {
		return vol.records.Adopt(rel, storage.File{Path: rel, Mode: mode, Size: n.Size, Hash: n.Hash, Modified: time.Now()})
	}
	var content io.Reader
	if !isDir(n) {
		blob, err := r.blobs.Open(ctx, n.Hash)
		if err != nil {
			return err
		}
		defer blob.Close()
		content = blob
	}
	if vol.disk != nil {
		return r.writer(vol).Write(rel, mode, content)
	}
	return vol.Write(ctx, rel, mode, content)
}

// remove succeeds on what is gone already, as a file is that two mounts show and the set removes from both.
func (r *roller) remove(ctx context.Context, name string) error {
	vol, err := r.lockedVolume(ctx, name)
	if err != nil {
		return err
	}
	if vol.disk != nil {
		err = r.writer(vol).Remove(vol.rel(name))
	} else {
		err = vol.Remove(ctx, vol.rel(name))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (r *roller) removeUnlessDir(ctx context.Context, name string) error {
	if it, err := r.lstat(ctx, name); err != nil || it.isDir() {
		return err
	}
	return r.remove(ctx, name)
}

package diskfs

import (
	"errors"
	"io/fs"
	"strings"
	"sync/atomic"
)

// OwnerAccess is the permissions that its owner needs to list and change a directory.
const OwnerAccess = 0o700

// Hook is set by tests. It is called before each operation on a tree, which fails
// with the error that it returns.
var Hook atomic.Pointer[func(op string) error]

func callHook(op string) error {
	if hook := Hook.Load(); hook != nil {
		return (*hook)(op)
	}
	return nil
}

// Forced returns a view of the tree in which the permissions of this user's own
// files refuse nothing. They are widened for one operation, and then put back. The
// view is valid until t is closed.
func (t *Tree) Forced() *Tree { return &Tree{root: t.root, forced: true} }

// in performs one operation in a directory.
func (t *Tree) in(op, name string, fn func(*Dir) error) error {
	if err := callHook(op); err != nil {
		return err
	}
	dir, err := t.enter(name)
	if err == nil {
		err = fn(dir)
		t.leave(name, dir)
	}
	if t.forced && errors.Is(err, fs.ErrPermission) {
		return t.root.widened(".", name, fn, err)
	}
	return err
}

// KeepOpen says whether a view from [Tree.Forced] keeps the directory of each operation
// open for the next, which saves looking it up again. If someone moves that directory
// meanwhile, operations follow it. The view is not safe for concurrent use until the
// caller has turned this off again.
func (t *Tree) KeepOpen(keep bool) {
	if t.keeps = keep; !keep {
		t.closeKept()
	}
}

func (t *Tree) closeKept() {
	if t.kept != nil {
		t.release(t.kept)
		t.kept = nil
	}
}

func (t *Tree) enter(name string) (*Dir, error) {
	if dir := t.kept; dir != nil && name == t.keptName {
		t.kept = nil
		return dir, nil
	}
	t.closeKept() // an operation elsewhere may rename or remove it
	if name == "." {
		return t.root, nil
	}
	return t.Dir(name)
}

func (t *Tree) leave(name string, dir *Dir) {
	if !t.keeps {
		t.release(dir)
		return
	}
	t.closeKept()
	t.kept, t.keptName = dir, name
}

// widened calls fn with the directory base/rest, while its owner has full access to
// every directory on the way. It returns refusal if they had that already.
func (d *Dir) widened(base, rest string, fn func(*Dir) error, refusal error) (err error) {
	stat, err := d.Stat(base)
	if err != nil {
		return err
	}
	if perm := stat.Mode.Perm(); stat.Mode.IsDir() && perm&OwnerAccess != OwnerAccess && d.chmod(base, perm|OwnerAccess) == nil {
		refusal = nil
		defer func() { err = errors.Join(err, d.chmod(base, perm)) }()
	}
	dir, err := d.Sub(base)
	if err != nil {
		return err
	}
	defer dir.Close()
	switch next, rest, _ := strings.Cut(rest, "/"); {
	case next != "" && next != ".":
		return dir.widened(next, rest, fn, refusal)
	case refusal != nil:
		return refusal
	}
	return fn(dir)
}

// openRegular checks an entry's type before opening it, because opening a device can have side effects.
func (t *Tree) openRegular(dir *Dir, name string, stat Stat) (*File, error) {
	if err := regular(stat); err != nil {
		return nil, err
	}
	file, err := dir.Open(name)
	if perm := stat.Mode.Perm(); t.forced && errors.Is(err, fs.ErrPermission) && dir.chmod(name, perm|0o400) == nil {
		file, err = dir.Open(name)
		if restoreErr := dir.chmod(name, perm); err == nil && restoreErr != nil {
			return nil, errors.Join(restoreErr, file.Close())
		}
	}
	return file, err
}

// CheckWritable returns an error if entries cannot be added to a directory, or
// removed from it.
func (t *Tree) CheckWritable(name string) error { return t.in("access", name, (*Dir).checkWritable) }

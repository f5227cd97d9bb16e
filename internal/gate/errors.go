package gate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/paddock/paddock/policy"
)

var (
	errTooLarge      = fmt.Errorf("a file over %d MiB cannot be written, replaced or deleted here", MaxFileSize>>20)
	errTooMany       = fmt.Errorf("one call may change at most %d paths; do the work in parts", MaxChanges)
	errNotUTF8       = errors.New("a name that is not UTF-8 cannot be recorded; rename it by hand")
	errTemporaryName = errors.New("that name is reserved for temporary files; choose another")
	errTooManyLinks  = errors.New("too many levels of symbolic links")
)

// ErrUnsettled is wrapped by an error of [Workspace.Apply] or [Workspace.Recover]
// that leaves the files neither wholly before the set nor wholly after it. The
// caller must keep the intent open, and call Recover before anything else
// touches those files.
var ErrUnsettled = errors.New("the change is only partly applied")

// ErrNotApplied is wrapped by an error of [Workspace.Recover] that leaves the files
// wholly as they were before the set. The set is settled, and the caller abandons
// its intent.
var ErrNotApplied = errors.New("the change was not applied")

// A DeniedError is a refusal by the rules. It is the same whether or not the
// path exists, and it wraps [fs.ErrPermission].
type DeniedError struct{ Verdict policy.Verdict }

func (e *DeniedError) Error() string {
	v := e.Verdict
	if v.Mode == policy.Interrupt {
		return fmt.Sprintf("permission denied: %v %s needs approval: %s", v.Op, v.Path, v.Rule)
	}
	return fmt.Sprintf("permission denied: %v %s: %s", v.Op, v.Path, v.Rule)
}

func (e *DeniedError) Unwrap() error { return fs.ErrPermission }

// A ConflictError reports that files changed after a write to them was prepared.
type ConflictError struct {
	Paths []string // the first hundred
}

func (e *ConflictError) Error() string {
	return "conflict: " + somePaths(e.Paths, 5) + " changed in the meantime, so nothing was written; read again and retry"
}

// An InUseError reports that a program has a file open for writing. It would go on
// writing to the old file if that were replaced. The error wraps a [*ConflictError].
type InUseError struct {
	Path    string
	Program string // empty if it is not known
}

func (e *InUseError) Error() string {
	return fmt.Sprintf("conflict: %s has %s open for writing, and would lose its later writes, so nothing was written; close the file there and retry, or work on a copy",
		cmp.Or(e.Program, "another program"), e.Path)
}

func (e *InUseError) Unwrap() error { return &ConflictError{[]string{e.Path}} }

func somePaths(paths []string, shown int) string {
	names := strings.Join(paths[:min(shown, len(paths))], ", ")
	if len(paths) > shown {
		names += " and more"
	}
	return names
}

// pathError returns err as a [*fs.PathError] for a workspace path, replacing any
// path that the backend reported.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// isStuck reports whether trying again would not help, as with an immutable file
// or a mount point.
func isStuck(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EBUSY)
}

// withPath replaces the path in err, if it has one. Callers use it to report the
// requested path instead of a link's target.
func withPath(err error, name string) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError(inner.Op, name, inner.Err)
	}
	return err
}

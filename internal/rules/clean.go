package rules

import (
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// Limits on a path, in bytes.
const (
	MaxPath = 4096
	maxName = 1024 // more than any file system allows, and the length of a whole S3 key
)

// Clean returns the canonical form of a path that a person or a model typed:
// absolute, with single forward slashes and no "." or ".." element. A relative
// path starts at the root, and a backslash counts as a slash. Errors wrap
// [fs.ErrInvalid].
func Clean(typed string) (string, error) {
	slashed := strings.ReplaceAll(typed, `\`, "/")
	if len(slashed) <= MaxPath {
		switch first, _, _ := strings.Cut(slashed, "/"); {
		case first == "~":
			return "", badPath(typed, "there is no home folder here; use an absolute path, starting with /")
		case len(first) == 2 && first[1] == ':' && 'a' <= first[0]|0x20 && first[0]|0x20 <= 'z':
			return "", badPath(typed, "there are no drives here; use an absolute path, starting with /")
		}
	}
	return CleanExact(slashed)
}

// CleanExact is [Clean] for a path that a file system reported, where a
// backslash, a tilde or a colon is part of a name.
func CleanExact(name string) (string, error) {
	if len(strings.TrimPrefix(name, "/")) >= MaxPath {
		return "", badPath(name[:40]+"…", fmt.Sprintf("it is longer than %d bytes", MaxPath))
	}
	if strings.IndexByte(name, 0) >= 0 {
		return "", badPath(name, "it contains a NUL byte")
	}
	depth := 0
	for element := range strings.SplitSeq(name, "/") {
		switch {
		case element == "..":
			if depth--; depth < 0 {
				return "", badPath(name, `".." leads out of the workspace, whose root is /`)
			}
		case len(element) > maxName:
			return "", badPath(name[:40]+"…", fmt.Sprintf("a name in it is longer than %d bytes", maxName))
		case element != "" && element != ".":
			depth++
		}
	}
	if !strings.HasPrefix(name, "/") {
		name = "/" + name
	}
	return path.Clean(name), nil
}

type pathError struct{ path, why string }

func badPath(name, why string) error { return &pathError{name, why} }

func (e *pathError) Error() string { return fmt.Sprintf("invalid path %q: %s", e.path, e.why) }
func (e *pathError) Unwrap() error { return fs.ErrInvalid }

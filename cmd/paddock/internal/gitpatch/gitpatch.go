// Package gitpatch writes changes as a patch that "git apply" reproduces byte for byte.
package gitpatch

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/paddock/paddock/workspace"
)

// A File is one entry of a patch. Old is zero if it is created, and New if it is deleted.
type File struct{ Old, New Version }

// A Version is a file or a link, on one side of a change.
type Version struct {
	Path string // relative, with slashes
	workspace.Node
}

func versionOf(path string, node *workspace.Node) Version {
	if node == nil || node.Kind == workspace.Dir {
		return Version{}
	}
	return Version{path, *node}
}

// Exists reports whether there is a file on this side.
func (v Version) Exists() bool { return v.Path != "" }

// GitMode returns the version's mode as git records it, or "" if it does not exist.
func (v Version) GitMode() string {
	switch {
	case !v.Exists():
		return ""
	case v.Kind == workspace.Symlink:
		return "120000"
	case v.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// Files returns the entries for changes, whose paths are relative. It leaves out what
// git does not track: folders, times, and all of a mode but the owner's execute bit.
func Files(changes []workspace.Change) (files []File) {
	type content struct {
		kind workspace.Kind
		hash string
	}
	deleted := map[content][]int{} // indexes in files
	var created []Version
	for _, c := range changes {
		switch before, after := versionOf(c.Path, c.Before), versionOf(c.Path, c.After); {
		case before.Hash == after.Hash && before.GitMode() == after.GitMode():
		case !before.Exists():
			created = append(created, after)
		case !after.Exists():
			key := content{before.Kind, before.Hash}
			deleted[key], files = append(deleted[key], len(files)), append(files, File{Old: before})
		case before.Kind != after.Kind:
			files = append(files, File{Old: before}, File{New: after})
		default:
			files = append(files, File{before, after})
		}
	}
	for _, after := range created {
		// Equal content makes a rename, unless there is no content to compare.
		if key := (content{after.Kind, after.Hash}); len(deleted[key]) > 0 && after.Kind == workspace.File && after.Size > 0 {
			files[deleted[key][0]].New, deleted[key] = after, deleted[key][1:]
		} else {
			files = append(files, File{New: after})
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return strings.Compare(a.names()[1], b.names()[1]) })
	return files
}

// names returns the two paths of the entry's first line.
func (f File) names() [2]string {
	switch {
	case !f.Old.Exists():
		return [2]string{f.New.Path, f.New.Path}
	case !f.New.Exists():
		return [2]string{f.Old.Path, f.Old.Path}
	}
	return [2]string{f.Old.Path, f.New.Path}
}

// Format returns the entry as part of a patch. It calls read for the contents that it needs.
func (f File) Format(read func(Version) ([]byte, error)) ([]byte, error) {
	var out bytes.Buffer
	names, sameMode := f.names(), ""
	fmt.Fprintf(&out, "diff --git %s %s\n", quote("a/"+names[0]), quote("b/"+names[1]))
	switch before, after := f.Old.GitMode(), f.New.GitMode(); {
	case before == "":
		fmt.Fprintf(&out, "new file mode %s\n", after)
	case after == "":
		fmt.Fprintf(&out, "deleted file mode %s\n", before)
	case before != after:
		fmt.Fprintf(&out, "old mode %s\nnew mode %s\n", before, after)
	default:
		sameMode = " " + after
	}
	if names[0] != names[1] {
		fmt.Fprintf(&out, "similarity index 100%%\nrename from %s\nrename to %s\n", quote(names[0]), quote(names[1]))
	}
	if f.Old.Exists() && f.New.Exists() && f.Old.Hash == f.New.Hash {
		return out.Bytes(), nil
	}

	before, beforeErr := load(f.Old, "a/", read)
	after, afterErr := load(f.New, "b/", read)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	fmt.Fprintf(&out, "index %x..%x%s\n", before.id, after.id, sameMode)
	switch {
	case bytes.IndexByte(before.data, 0) >= 0 || bytes.IndexByte(after.data, 0) >= 0:
		// The second literal lets the patch be reversed.
		fmt.Fprintf(&out, "GIT binary patch\n%s%s", literal(after.data), literal(before.data))
	case len(before.data)+len(after.data) > 0:
		// The first line of the diff only repeats the labels.
		_, hunks, _ := bytes.Cut(diff.Diff(before.label, before.data, after.label, after.data), []byte("\n"))
		out.Write(hunks)
	}
	return out.Bytes(), nil
}

// A blob is a version's content, with git's names for it.
type blob struct {
	data  []byte
	id    [sha1.Size]byte
	label string
}

func load(v Version, prefix string, read func(Version) ([]byte, error)) (b blob, err error) {
	if !v.Exists() {
		return blob{label: "/dev/null"}, nil
	}
	if b.data, err = read(v); err != nil {
		return b, fmt.Errorf("reading %s: %w", v.Path, err)
	}
	sum := sha1.New()
	fmt.Fprintf(sum, "blob %d\x00", len(b.data))
	sum.Write(b.data)
	sum.Sum(b.id[:0])
	if b.label = quote(prefix + v.Path); strings.Contains(b.label, " ") {
		b.label += "\t" // or the end of the name might be read as a date
	}
	return b, nil
}

func literal(data []byte) string {
	var zipped bytes.Buffer
	zipper := zlib.NewWriter(&zipped)
	_, _ = zipper.Write(data) // writes to memory cannot fail
	_ = zipper.Close()
	return (&gitdiff.BinaryFragment{Method: gitdiff.BinaryPatchLiteral, Size: int64(len(data)), RawData: zipped.Bytes()}).String()
}

// quote returns a path as git writes it: in C's quotes, if it has any but plain
// characters. Git would not quote a name that ends in a space, and then cannot
// always read it back.
func quote(path string) string {
	var escaped strings.Builder
	for _, b := range []byte(path) {
		switch {
		case b == '"' || b == '\\':
			escaped.Write([]byte{'\\', b})
		case b < ' ' || b > '~':
			fmt.Fprintf(&escaped, `\%03o`, b)
		default:
			escaped.WriteByte(b)
		}
	}
	if escaped.Len() == len(path) && !strings.Contains(path+"/", " /") {
		return path
	}
	return `"` + escaped.String() + `"`
}

package gate

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"io/fs"
	"sync"
	"time"
	"unique"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

type node = workspace.Node

const (
	fileKind    = workspace.File
	dirKind     = workspace.Dir
	symlinkKind = workspace.Symlink
)

func isDir(n *node) bool { return n != nil && n.Kind == dirKind }

// sameNode reports whether nothing is known to differ between two nodes. A time
// or an owner that one of them lacks is not a difference.
func sameNode(a, b *node) bool {
	return sameButTime(a, b) && (a == nil || a.ModTime == b.ModTime || a.ModTime == "" || b.ModTime == "")
}

func sameButTime(a, b *node) bool {
	if a == nil || b == nil {
		return a == b
	}
	return sameContent(a, b) && a.Mode == b.Mode && (sameAttributes(a, b) || a.Owner == "" || b.Owner == "")
}

func sameAttributes(a, b *node) bool { return a.Owner == b.Owner && a.Attributes == b.Attributes }

// isTouch reports whether a change sets a file's time and nothing else. Such a
// change leaves the file in place.
func isTouch(c workspace.Change) bool {
	return sameButTime(c.Before, c.After) && !sameNode(c.Before, c.After)
}

// setsMode reports whether a change gives other permissions to what is there.
func setsMode(c workspace.Change) bool {
	return c.Before != nil && c.After != nil && c.Before.Kind == c.After.Kind && c.Before.Mode != c.After.Mode
}

// withMode returns a copy of n with other permissions.
func withMode(n *node, perm fs.FileMode) *node {
	changed := *n
	changed.Mode = perm
	return &changed
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// timeOf returns an item's time as a node has it.
func timeOf(it item) string {
	if it.Mode.IsDir() || it.Modified.IsZero() {
		return ""
	}
	return formatTime(it.Modified)
}

// modTimeOf returns the zero time if the node has none.
func modTimeOf(n *node) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, n.ModTime)
	return t
}

// metadataOf returns what a disk needs to write a change's after side. If the
// change leaves the attributes alone, the file keeps those that it has by then,
// which the user may have changed.
func (f *files) metadataOf(ctx context.Context, c workspace.Change) (diskfs.Metadata, error) {
	n := c.After
	attributes, err := f.attributesOf(ctx, n)
	return diskfs.Metadata{
		Mode: modeOf(n), Modified: modTimeOf(n), Attributes: attributes,
		Keep: c.Before != nil && c.Before.Kind == n.Kind && sameAttributes(c.Before, n),
	}, err
}

func (f *files) attributesOf(ctx context.Context, n *node) (diskfs.Attributes, error) {
	attributes := diskfs.Attributes{Owner: n.Owner}
	if n.Attributes == "" {
		return attributes, nil
	}
	r, err := f.blobs.Open(ctx, n.Attributes)
	if err != nil {
		return attributes, err
	}
	defer r.Close()
	err = json.NewDecoder(r).Decode(&attributes)
	return attributes, err
}

// nodeOf converts an item to a node. It keeps only the permission bits, which
// strips setuid, setgid and sticky.
func nodeOf(it item) *node {
	switch {
	case it.Mode.IsDir():
		return &node{Kind: dirKind, Mode: it.Mode.Perm()}
	case it.isLink():
		return &node{Kind: symlinkKind, Mode: fs.ModePerm, Size: it.Size, Hash: it.hash}
	}
	return &node{Kind: fileKind, Mode: it.Mode.Perm(), Size: it.Size, Hash: it.hash}
}

func modeOf(n *node) fs.FileMode {
	switch n.Kind {
	case dirKind:
		return fs.ModeDir | n.Mode.Perm()
	case symlinkKind:
		return fs.ModeSymlink | fs.ModePerm
	}
	return n.Mode.Perm()
}

var digestBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func digest(content io.Reader) (hash string, size int64, err error) {
	sum := sha256.New()
	if content != nil {
		buffer := digestBuffers.Get().(*[32 << 10]byte)
		defer digestBuffers.Put(buffer)
		size, err = io.CopyBuffer(sum, content, buffer[:])
	}
	return hex.EncodeToString(sum.Sum(nil)), size, err
}

func sameContent(a, b *node) bool {
	return a == b || a != nil && b != nil && a.Kind == b.Kind && a.Hash == b.Hash
}

// readAttributes returns the attributes of a path on a disk, or none if it is gone.
func (f *files) readAttributes(ctx context.Context, name string) (diskfs.Attributes, error) {
	vol, err := f.volumeOf(ctx, name)
	if err != nil {
		return diskfs.Attributes{}, err
	}
	attributes, err := vol.disk.Attributes(vol.rel(name))
	if isAbsent(err) {
		return diskfs.Attributes{}, nil
	}
	return attributes, pathError("stat", name, err)
}

// storeAttributes puts attributes in the blobs, and names them in n. It is called
// with v.writing held.
func (v *View) storeAttributes(ctx context.Context, n *node, attributes diskfs.Attributes) error {
	if n.Owner = unique.Make(attributes.Owner).Value(); attributes.Flags == 0 && len(attributes.Extended) == 0 {
		return nil
	}
	data, err := json.Marshal(attributes)
	if err != nil {
		return err
	}
	// Where one file has an ACL or a label, thousands have the same.
	if n.Attributes = storage.Hash(data); v.storedAttributes[n.Attributes] {
		return nil
	}
	if _, _, err := v.w.blobs.Put(ctx, bytes.NewReader(data)); err != nil {
		return err
	}
	if v.storedAttributes == nil {
		v.storedAttributes = map[string]bool{}
	}
	v.storedAttributes[n.Attributes] = true
	return nil
}

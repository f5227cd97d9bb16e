//go:build unix

package mirror

import (
	"crypto/sha256"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// What a tree keeps in its directory. Commands are shown only the first.
const (
	filesName    = "files"
	incomingName = "incoming" // where a file is written before it is moved into place
	manifestName = "manifest"
)

// maxPathLength leaves room for a mount's folder within the system's limit on a path.
const maxPathLength = 3072

// A Tree is the mirror of one mount. It is not safe for concurrent use.
type Tree struct {
	path    string // of the mount, in the workspace
	home    string
	dir     dir // home, open
	scratch func(path string) (top string)
	fold    func(name string) string // see foldingOf
	root    *node
	watcher *watcher
	// unwatched reports that the watcher has failed to watch some directory.
	unwatched bool
	// moved reports that commands may have moved a file that no walk has reported yet.
	moved  bool
	shared bool // see SetShared

	// newest is the latest change time that a node has recorded.
	newest int64
	// unsaved counts the nodes that changed since the manifest was written, which then had saved nodes.
	unsaved, saved int

	buffer [32 << 10]byte // for hashing the source's files
}

// A node records one path on both sides. Its exported fields are saved in the manifest.
// There is one for every file, so what few of them have is behind a pointer.
type node struct {
	Source   original           // as of the last sync
	Unread   *original          // what the source last listed but could not open
	Local    stamp              // as of the last sync or walk
	Hash     *[sha256.Size]byte // of the content that was staged
	Children map[string]*node
	// Checksum is that of Source's content, unless it was copied without being read.
	Checksum    *checksum
	Attributes  *attributeNames // of Local
	State       state
	HadDefaults bool // only in the root: see syncDefaultMode

	// needs holds the work that this directory needs, and below the work that any under it does.
	needs, below work
	written      bool // the kernel reported a write since Local was recorded
	conflicted   bool // the last change was reported as a conflict
	parent       *node
}

// attributeNames lists a file's extended attributes. It is nil if there are none.
type attributeNames struct{ Names []string }

func namesOf(names []string) *attributeNames {
	if len(names) == 0 {
		return nil
	}
	return &attributeNames{names}
}

func (a *attributeNames) list() []string {
	if a == nil {
		return nil
	}
	return a.Names
}

// An original is what a source has at a path. The zero value is nothing.
type original struct {
	Version           [32]byte
	Mode              fs.FileMode
	Exists, Synthetic bool
}

func originalOf(e *Entry) original {
	if e == nil {
		return original{}
	}
	return original{e.Version, e.Mode, true, e.Synthetic}
}

// A state says how the two sides of a node relate.
type state uint8

const (
	synced  state = iota // Local is a copy of Source
	staged               // Local was reported, and the source may have it by now
	scratch              // Local is kept, although the source does not have it
	dropped              // Local is to be undone
)

type work uint8

const (
	needsSync work = 1 << iota
	needsWalk
)

// isDir reports whether either side has a directory.
func (n *node) isDir() bool { return n.Local.Mode.IsDir() || n.Source.Mode.IsDir() }

func (n *node) mark(w work) {
	n.needs |= w
	for above := n.parent; above != nil; above = above.parent {
		above.below |= w
	}
}

// take reports whether the directory and those under it need some work, and clears both marks.
func (n *node) take(w work) (here, below bool) {
	here, below = n.needs&w != 0, n.below&w != 0
	n.needs, n.below = n.needs&^w, n.below&^w
	return here, below
}

// child returns a child, adding one that is absent on both sides if there is none.
func (n *node) child(name string) *node {
	c := n.Children[name]
	if c == nil {
		if n.Children == nil {
			n.Children = map[string]*node{}
		}
		c = &node{parent: n}
		n.Children[name] = c
	}
	return c
}

// each calls fn with n and every node below it.
func (n *node) each(p string, fn func(*node, string)) {
	fn(n, p)
	for name, c := range n.Children {
		c.each(join(p, name), fn)
	}
}

// markAll marks n and every directory below it.
func (n *node) markAll(w work) {
	n.mark(w)
	for _, c := range n.Children {
		if c.isDir() {
			c.markAll(w)
		}
	}
}

// Open opens the mirror that is kept in the host directory home, or starts one.
// It mirrors the mount at a workspace path. For a path in scratch space,
// scratchTop returns the topmost scratch path that holds it, and otherwise "".
//
// The caller must keep other processes from opening the same directory.
func Open(home, mount string, scratchTop func(path string) string) (*Tree, error) {
	if err := os.MkdirAll(filepath.Join(home, filesName), 0o755); err != nil {
		return nil, err
	}
	d, err := openDir(home)
	if err != nil {
		return nil, err
	}
	t := &Tree{path: mount, home: home, dir: d, scratch: scratchTop, watcher: newWatcher()}
	if err = d.removeAll(incomingName); err == nil {
		_, err = d.mkdir(incomingName, ownerAccess)
	}
	if err == nil {
		t.fold, err = foldingOf(d)
	}
	if err == nil {
		err = t.load()
	}
	if err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

// Dir returns the host directory that holds the mirrored files.
func (t *Tree) Dir() string { return filepath.Join(t.home, filesName) }

// Close saves what the next [Open] needs in order not to copy everything again.
func (t *Tree) Close() error {
	defer t.release()
	if t.unsaved == 0 {
		return nil
	}
	return t.save()
}

func (t *Tree) release() {
	t.watcher.close()
	t.dir.close()
}

// nearest returns the node of a directory, or else of its closest parent that has one.
func (t *Tree) nearest(p string) (n *node, exact bool) {
	n = t.root
	for name := range strings.FieldsFuncSeq(strings.TrimPrefix(p, t.path), func(r rune) bool { return r == '/' }) {
		c := n.Children[name]
		if c == nil || !c.isDir() {
			return n, false
		}
		n = c
	}
	return n, true
}

// open opens the mirror's directory at a workspace path.
func (t *Tree) open(p string) (dir, error) {
	return t.dir.below(path.Join(filesName, p[len(t.path):]))
}

// record notes the state of a file in the mirror.
func (t *Tree) record(n *node, local stamp, s state) {
	n.Local, n.State, n.Hash, n.written, n.conflicted = local, s, nil, false, false
	t.newest = max(t.newest, local.Changed)
	t.unsaved++
}

// watch watches the directory of n. If it cannot, every walk visits the directory.
func (t *Tree) watch(n *node, d dir) {
	if !t.watcher.add(n, d) {
		t.unwatched = true
		n.mark(needsWalk)
	}
}

// awaitTick waits until a write to any recorded file would give it a new change
// time. A watcher makes that unnecessary, since it reports the write itself.
func (t *Tree) awaitTick() {
	time.Sleep(min(ClockTick, time.Until(time.Unix(0, t.newest).Add(ClockTick))))
}

func join(dir, name string) string {
	if dir == "/" {
		return dir + name
	}
	return dir + "/" + name
}

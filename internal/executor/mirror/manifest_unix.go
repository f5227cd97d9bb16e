//go:build unix

package mirror

import (
	"bufio"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"
)

// A manifest is a stream of records, so that neither saving nor loading it needs a
// second copy of the tree in memory. A node's record is followed by its children's.
type record struct {
	Name     string
	Node     *node
	Children int
}

// load reads the manifest, and then looks for what it does not know: what a
// process changed after it last saved the manifest. A manifest that is missing
// or damaged only costs copying again.
func (t *Tree) load() error {
	t.root = &node{}
	if file, err := os.Open(filepath.Join(t.home, manifestName)); err == nil {
		if _, root, err := readNode(gob.NewDecoder(bufio.NewReader(file))); err == nil {
			t.root = root
		}
		file.Close()
	}
	t.root.each(t.path, func(n *node, p string) {
		t.saved++
		if n.State == scratch && t.scratch(p) == "" {
			n.State = dropped
		}
	})
	t.root.markAll(needsSync | needsWalk)
	return t.Discard(true)
}

func readNode(in *gob.Decoder) (name string, n *node, err error) {
	r := record{Node: new(node)}
	if err := in.Decode(&r); err != nil {
		return "", nil, err
	}
	if r.Children > 0 {
		r.Node.Children = map[string]*node{}
	}
	for range r.Children {
		name, c, err := readNode(in)
		if err != nil {
			return "", nil, err
		}
		r.Node.Children[name], c.parent = c, r.Node
	}
	return r.Name, r.Node, nil
}

// saveIfDue writes the manifest once a twentieth of it is out of date, so that
// a small change does not cost time in proportion to the whole tree.
func (t *Tree) saveIfDue() error {
	if t.unsaved*20 <= t.saved {
		return nil
	}
	return t.save()
}

func (t *Tree) save() error {
	name := filepath.Join(t.home, incomingName, manifestName)
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 64<<10)
	count, err := writeNode(gob.NewEncoder(buffered), "", t.root)
	if err := errors.Join(err, buffered.Flush(), file.Close()); err != nil {
		return err
	}
	t.unsaved, t.saved = 0, count
	return os.Rename(name, filepath.Join(t.home, manifestName))
}

// writeNode returns how many records it wrote.
func writeNode(out *gob.Encoder, name string, n *node) (count int, err error) {
	alone := *n
	alone.Children = nil
	if err := out.Encode(&record{name, &alone, len(n.Children)}); err != nil {
		return 0, err
	}
	for name, c := range n.Children {
		below, err := writeNode(out, name, c)
		if err != nil {
			return 0, err
		}
		count += below
	}
	return count + 1, nil
}

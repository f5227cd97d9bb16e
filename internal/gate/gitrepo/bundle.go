package gitrepo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paddock/paddock/internal/storage"
)

// maxBundleSize bounds the compressed objects of one bundle.
const maxBundleSize = 1 << 30

// A Bundle holds the objects that one side of an update needs and that the other
// side's refs do not lead to. It includes those that the repository has for now,
// since git may prune them before the update is applied or undone.
type Bundle struct {
	// Blob names the stored objects, each of which follows those that it refers to.
	// It is empty if there are none.
	Blob  string `json:"blob,omitempty"`
	Count int    `json:"count,omitempty"`
	// Requires are the objects that the repository must have already.
	Requires []ID `json:"requires,omitempty"`
}

// A bundler lists the objects of a bundle.
type bundler struct {
	*Store
	order    []ID
	kinds    map[ID]string
	requires []ID
}

// bundle stores the objects that roots lead to and have does not. It also returns
// how many of them the repository lacks.
func (s *Store) bundle(ctx context.Context, blobs storage.Blobs, roots, have []ID) (_ Bundle, lacking int, err error) {
	b := &bundler{Store: s, kinds: map[ID]string{}}
	if err := b.addRoots(roots, have); err != nil {
		return Bundle{}, 0, err
	}
	bundle := Bundle{Count: len(b.order), Requires: slices.Compact(slices.Sorted(slices.Values(b.requires)))}
	if bundle.Count == 0 {
		return bundle, 0, nil
	}
	for _, id := range b.order {
		if s.owns(id) {
			continue
		}
		if lacking++; b.kinds[id] == typeCommit {
			s.brought = append(s.brought, id)
		}
	}
	r, w := io.Pipe()
	written := make(chan error)
	go func() {
		err := b.write(w)
		w.CloseWithError(err)
		written <- err
	}()
	bundle.Blob, _, err = blobs.Put(ctx, r)
	r.Close()
	if cause := <-written; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		err = cause
	}
	return bundle, lacking, err
}

func (b *bundler) addRoots(roots, have []ID) error {
	commits, err := b.Between(roots, have)
	if err != nil {
		return err
	}
	pending := map[ID]bool{}
	for _, c := range commits {
		pending[c.ID] = true
	}
	for _, c := range slices.Backward(commits) {
		if err := b.addCommit(c.ID, pending); err != nil {
			return err
		}
	}
	for _, id := range roots {
		tags, target, kind, err := b.peel(id)
		switch {
		case err != nil:
		case kind == typeCommit:
			err = b.addCommit(target, pending)
		case kind == typeTree:
			err = b.addTree(target, nil, 0)
		default:
			err = b.add(target, typeBlob)
		}
		for _, tag := range slices.Backward(tags) {
			err = errors.Join(err, b.add(tag, typeTag))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bundler) add(id ID, kind string) error {
	switch known := b.kinds[id]; {
	case known == kind:
		return nil
	case known != "":
		return fmt.Errorf("object %s is used both as a %s and as a %s", id, known, kind)
	case len(b.order) >= maxObjects:
		return errTooManyObjects
	}
	b.order, b.kinds[id] = append(b.order, id), kind
	return nil
}

// addCommit adds a pending commit after its parents, and requires any other.
func (b *bundler) addCommit(id ID, pending map[ID]bool) error {
	if b.kinds[id] == typeCommit {
		return nil
	}
	if !pending[id] {
		b.requires = append(b.requires, id)
		return nil
	}
	c := b.commits[id]
	var bases []ID
	for _, id := range c.Parents {
		parent, err := b.Commit(id)
		if err == nil {
			err = b.addCommit(id, pending)
		}
		if err != nil {
			return err
		}
		bases = append(bases, parent.Tree)
	}
	if err := b.addTree(c.Tree, bases, 0); err != nil {
		return err
	}
	return b.add(id, typeCommit)
}

// addTree adds a tree and its contents, except what bases have under the same names.
func (b *bundler) addTree(id ID, bases []ID, depth int) error {
	if b.kinds[id] == typeTree || slices.Contains(bases, id) || id == b.emptyTree() && !b.has(id) {
		return nil
	} else if depth > maxPathLength/2 {
		return errTooDeep
	}
	trees := make([]map[string]TreeEntry, 1+len(bases))
	for i, id := range append([]ID{id}, bases...) {
		var err error
		if trees[i], err = b.tree(id); err != nil {
			return err
		}
	}
	for _, name := range unionKeys(trees[0], nil) {
		e := trees[0][name]
		var inBases []ID
		for _, base := range trees[1:] {
			if old := base[name]; old.Mode == e.Mode {
				inBases = append(inBases, old.ID)
			}
		}
		var err error
		if e.Mode == ModeTree {
			err = b.addTree(e.ID, inBases, depth+1)
		} else if e.Mode != ModeSubmodule && !slices.Contains(inBases, e.ID) {
			err = b.add(e.ID, typeBlob)
		}
		if err != nil {
			return err
		}
	}
	return b.add(id, typeTree)
}

// write encodes each object afresh as a loose one, after a line with its name and length.
func (b *bundler) write(w io.Writer) error {
	var loose bytes.Buffer
	deflater, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // the level is valid
	out, total := bufio.NewWriter(w), 0
	for _, id := range b.order {
		data, err := b.readAs(b.kinds[id], id, maxObjectSize)
		if errors.Is(err, errMissing) && b.partial && b.kinds[id] == typeBlob {
			fmt.Fprintln(out, id, 0) // git fetches it when it is needed
			continue
		} else if err != nil {
			return err
		}
		loose.Reset()
		deflater.Reset(&loose)
		_, _ = deflater.Write(object{b.kinds[id], data}.header())
		_, _ = deflater.Write(data)
		_ = deflater.Close() // writes to a buffer do not fail
		if total += loose.Len(); total > maxBundleSize {
			return fmt.Errorf("its objects take over %d MiB: run it yourself", maxBundleSize>>20)
		}
		fmt.Fprintln(out, id, loose.Len())
		if _, err := loose.WriteTo(out); err != nil {
			return err
		}
	}
	return out.Flush()
}

// each calls fn with each object of a bundle, in the form of a loose object.
func (b Bundle) each(ctx context.Context, blobs storage.Blobs, fn func(ID, io.Reader) error) error {
	if b.Blob == "" {
		return nil
	}
	blob, err := blobs.Open(ctx, b.Blob)
	if err != nil {
		return err
	}
	defer blob.Close()
	r := bufio.NewReader(blob)
	for range b.Count {
		var id ID
		content := &io.LimitedReader{R: r}
		if _, err = fmt.Fscanln(r, &id, &content.N); err == nil && content.N > 0 {
			err = fn(id, content)
		}
		if err == nil {
			_, err = io.Copy(io.Discard, content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

package gitrepo

import (
	"bufio"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

const (
	// maxObjectSize bounds one object, which is held in memory.
	maxObjectSize = 256 << 20
	// maxInflated bounds all that one [Store] unpacks, since a small pack can describe any amount.
	maxInflated = 2 << 30
	// parsedTreeCost is about how many bytes of memory each byte of a tree takes once it is parsed.
	parsedTreeCost = 8
)

var (
	errMissing  = errors.New("is missing")
	errTooLarge = fmt.Errorf("is over %d MiB: commit it yourself", maxObjectSize>>20)
	errTooMuch  = fmt.Errorf("is past the %d GiB that one operation may unpack: run it yourself", maxInflated>>30)
)

// A budget is the number of bytes that may still be unpacked.
type budget int64

// spend charges for an object of at most limit bytes, before memory is allocated for it.
func (b *budget) spend(size, limit int64) error {
	if size < 0 || size > limit {
		return errTooLarge
	} else if *b -= budget(size); *b < 0 {
		return errTooMuch
	}
	return nil
}

// A Store reads the objects of a repository, and those that a command has added
// to a copy of it. It is not safe for concurrent use.
type Store struct {
	format     Format
	own, added objectDir
	shallow    map[ID]bool // commits whose parents were not fetched
	partial    bool        // the repository is a partial clone, which lacks files by design
	commits    map[ID]*Commit
	budget     budget
	brought    []ID // the bundled commits that the repository lacks
}

// OpenStore reads objects from two git folders, either of which may be nil. An
// object in added counts only if own lacks it, and must match its hash.
func OpenStore(f Format, own, added *os.Root) *Store {
	s := &Store{format: f, own: objectDir{root: own}, added: objectDir{root: added}, shallow: map[ID]bool{}, commits: map[ID]*Commit{}, budget: maxInflated}
	s.own.openPacks(f)
	s.added.openPacks(f)
	if own != nil {
		promised, _ := fs.Glob(own.FS(), "objects/pack/*.promisor") // the pattern is valid
		s.partial = promised != nil
	}
	return s
}

// Close closes the pack files, but not the folders.
func (s *Store) Close() {
	s.own.close()
	s.added.close()
}

// Brought returns the commits that [Compare] found to be new to the repository, whatever refers to them.
func (s *Store) Brought() []ID { return s.brought }

// owns reports whether the repository itself has an object.
func (s *Store) owns(id ID) bool { return s.format.valid(id) && s.own.has(id) }

func (s *Store) has(id ID) bool { return s.format.valid(id) && (s.own.has(id) || s.added.has(id)) }

// read returns an object of at most limit bytes.
func (s *Store) read(id ID, limit int64) (o object, err error) {
	if !s.format.valid(id) {
		return o, fmt.Errorf("%.80q is not an object's name", id)
	}
	if o, err = s.own.read(id, limit, &s.budget); errors.Is(err, errMissing) {
		if o, err = s.added.read(id, limit, &s.budget); err == nil && s.format.idOf(o) != id {
			err = errors.New("does not match its hash")
		}
	}
	if err != nil {
		return o, fmt.Errorf("object %s %w", id, err)
	}
	return o, nil
}

func (s *Store) readAs(kind string, id ID, limit int64) ([]byte, error) {
	o, err := s.read(id, limit)
	if err == nil && o.kind != kind {
		err = fmt.Errorf("object %s is used as a %s, but is not one", id, kind)
	}
	return o.data, err
}

// Blob returns a file's content, if it is at most limit bytes.
func (s *Store) Blob(id ID, limit int64) ([]byte, error) { return s.readAs(typeBlob, id, limit) }

// Commit returns a commit.
func (s *Store) Commit(id ID) (*Commit, error) {
	if c := s.commits[id]; c != nil {
		return c, nil
	}
	data, err := s.readAs(typeCommit, id, maxObjectSize)
	if err != nil {
		return nil, err
	}
	c, err := s.format.parseCommit(id, data)
	if err != nil {
		return nil, err
	}
	if s.commits[id] = c; s.shallow[id] {
		c.Parents = nil
	}
	return c, nil
}

// tree returns a tree's entries by name. An empty id is an empty tree.
func (s *Store) tree(id ID) (map[string]TreeEntry, error) {
	if id == "" || id == s.emptyTree() {
		return nil, nil
	}
	data, err := s.readAs(typeTree, id, maxObjectSize)
	if err != nil {
		return nil, err
	}
	if err := s.budget.spend(parsedTreeCost*int64(len(data)), parsedTreeCost*maxObjectSize); err != nil {
		return nil, fmt.Errorf("object %s %w", id, err)
	}
	return s.format.parseTree(id, data)
}

// emptyTree returns the one object that git knows without storing it.
func (s *Store) emptyTree() ID { return s.format.idOf(object{kind: typeTree}) }

// peel follows tags, and returns them with the object at the end.
func (s *Store) peel(id ID) (tags []ID, target ID, kind string, err error) {
	for s.commits[id] == nil {
		o, err := s.read(id, maxObjectSize)
		if err != nil || o.kind != typeTag {
			return tags, id, o.kind, err
		}
		tags, id = append(tags, id), tagTarget(o.data)
	}
	return tags, id, typeCommit, nil
}

// An objectDir is the object database in one git folder.
type objectDir struct {
	root  *os.Root // the git folder; nil if there is none
	packs []*pack
}

func loosePath(id ID) string { return "objects/" + string(id[:2]) + "/" + string(id[2:]) }

// LooseID returns the object that a path in a git folder holds, if it is the path of a loose object.
func (f Format) LooseID(name string) (ID, bool) {
	id := ID(strings.Replace(strings.TrimPrefix(name, "objects/"), "/", "", 1))
	return id, f.valid(id) && loosePath(id) == name
}

// openRegular opens a regular file, and does not wait if it is a pipe.
func openRegular(root *os.Root, name string) (*os.File, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fs.ErrNotExist, file.Close())
	}
	return file, nil
}

func (d *objectDir) openPacks(f Format) {
	if d.root == nil {
		return
	}
	if info, err := d.root.Lstat("objects/pack"); err != nil || !info.IsDir() {
		return
	}
	entries, _ := fs.ReadDir(d.root.FS(), "objects/pack")
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".idx"); ok {
			// The objects of a pack that cannot be opened are reported as missing.
			if p, err := openPack(d.root, "objects/pack/"+name, f); err == nil {
				d.packs = append(d.packs, p)
			}
		}
	}
}

func (d *objectDir) close() {
	for _, p := range d.packs {
		p.close()
	}
}

func (d *objectDir) has(id ID) bool {
	for _, p := range d.packs {
		if _, ok := p.find(id); ok {
			return true
		}
	}
	if d.root == nil {
		return false
	}
	_, err := d.root.Lstat(loosePath(id))
	return err == nil
}

func (d *objectDir) read(id ID, limit int64, b *budget) (object, error) {
	for _, p := range d.packs {
		if offset, ok := p.find(id); ok {
			o, err := p.read(offset, limit, b, 0)
			return o, damaged(err)
		}
	}
	if d.root == nil {
		return object{}, errMissing
	}
	file, err := openRegular(d.root, loosePath(id))
	if err != nil {
		return object{}, errMissing
	}
	defer file.Close()
	o, err := readLoose(file, limit, b)
	return o, damaged(err)
}

func damaged(err error) error {
	if err == nil || errors.Is(err, errTooLarge) || errors.Is(err, errTooMuch) {
		return err
	}
	return fmt.Errorf("is damaged: %w", err)
}

func readLoose(file io.Reader, limit int64, b *budget) (object, error) {
	inflated, err := zlib.NewReader(file)
	if err != nil {
		return object{}, err
	}
	r := bufio.NewReaderSize(inflated, 64)
	header, err := r.ReadSlice(0)
	if err != nil {
		return object{}, err
	}
	kind, decimal, _ := strings.Cut(string(header[:len(header)-1]), " ")
	size, err := strconv.ParseInt(decimal, 10, 64)
	if err != nil {
		return object{}, err
	}
	data, err := readExactly(r, size, limit, b)
	return object{kind, data}, err
}

func readExactly(r io.Reader, size, limit int64, b *budget) ([]byte, error) {
	if err := b.spend(size, limit); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err := io.ReadFull(r, data)
	return data, err
}

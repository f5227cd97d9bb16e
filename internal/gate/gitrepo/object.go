package gitrepo

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // git's format requires it
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"
)

const (
	maxPathLength = 4096
	// maxCommitText bounds the author and the subject that a [Commit] keeps.
	maxCommitText = 1024
)

// A Format is the hash function that names a repository's objects.
type Format string

// The formats.
const (
	SHA1   Format = "sha1"
	SHA256 Format = "sha256"
)

// An ID is the hexadecimal hash of an object.
type ID string

func (f Format) newHash() hash.Hash {
	if f == SHA256 {
		return sha256.New()
	}
	return sha1.New() //nolint:gosec // an object that exists is never replaced, so a collision gains nothing
}

func (f Format) size() int {
	if f == SHA256 {
		return sha256.Size
	}
	return sha1.Size
}

func (f Format) zero() ID { return ID(strings.Repeat("00", f.size())) }

func (f Format) valid(id ID) bool {
	return len(id) == 2*f.size() && strings.Trim(string(id), "0123456789abcdef") == ""
}

// The types of object.
const (
	typeCommit = "commit"
	typeTree   = "tree"
	typeBlob   = "blob"
	typeTag    = "tag"
)

type object struct {
	kind string
	data []byte
}

func (o object) header() []byte { return fmt.Appendf(nil, "%s %d\x00", o.kind, len(o.data)) }

func (f Format) idOf(o object) ID {
	sum := f.newHash()
	sum.Write(o.header())
	sum.Write(o.data)
	return ID(hex.EncodeToString(sum.Sum(nil)))
}

// BlobID returns the name that git would give to a file's content.
func (f Format) BlobID(content io.Reader, size int64) (ID, error) {
	sum := f.newHash()
	fmt.Fprintf(sum, "%s %d\x00", typeBlob, size)
	_, err := io.Copy(sum, content)
	return ID(hex.EncodeToString(sum.Sum(nil))), err
}

// A Commit is a parsed commit.
type Commit struct {
	ID, Tree        ID
	Parents         []ID
	Author, Subject string
	time            int64 // when it was committed
}

func (f Format) parseCommit(id ID, data []byte) (*Commit, error) {
	header, message, _ := strings.Cut(string(data), "\n\n")
	subject, _, _ := strings.Cut(strings.TrimLeft(message, "\n"), "\n")
	c, valid := &Commit{ID: id, Subject: keep(subject)}, true
	// Git reads these fields by position, so a later line of the same name must not count.
	lines := strings.Split(header, "\n")
	next := func(name string) (value string, ok bool) {
		if len(lines) > 0 {
			if value, ok = strings.CutPrefix(lines[0], name+" "); ok {
				lines = lines[1:]
			}
		}
		return value, ok
	}
	tree, hasTree := next("tree")
	for parent, ok := next("parent"); ok; parent, ok = next("parent") {
		c.Parents, valid = append(c.Parents, ID(keep(parent))), valid && f.valid(ID(parent))
	}
	author, hasAuthor := next("author")
	committer, hasCommitter := next("committer")
	if c.Tree = ID(keep(tree)); !valid || !hasTree || !hasAuthor || !hasCommitter || !f.valid(c.Tree) {
		return nil, fmt.Errorf("commit %s is malformed", id)
	}
	author, _ = parseIdentity(author)
	c.Author = keep(author)
	_, c.time = parseIdentity(committer)
	return c, nil
}

// keep copies the start of a field, so that a cached commit does not hold all of its object in memory.
func keep(field string) string { return strings.Clone(field[:min(len(field), maxCommitText)]) }

// parseIdentity splits a line such as "Name <address> 1700000000 +0000".
func parseIdentity(line string) (who string, seconds int64) {
	end := strings.LastIndexByte(line, '>') + 1
	if when := strings.Fields(line[end:]); len(when) > 0 {
		seconds, _ = strconv.ParseInt(when[0], 10, 64)
	}
	return line[:end], seconds
}

// The modes of a [TreeEntry] that are not regular files.
const (
	ModeTree      = 0o040000
	ModeSymlink   = 0o120000
	ModeSubmodule = 0o160000
)

// A TreeEntry is a file or a folder in a tree. The zero value is nothing.
type TreeEntry struct {
	Name string
	Mode uint32
	ID   ID
}

func (f Format) parseTree(id ID, data []byte) (map[string]TreeEntry, error) {
	entries := map[string]TreeEntry{}
	for len(data) > 0 {
		head, rest, _ := bytes.Cut(data, []byte{0})
		octal, name, _ := strings.Cut(string(head), " ")
		mode, err := strconv.ParseUint(octal, 8, 32)
		if _, twice := entries[name]; twice || err != nil || len(rest) < f.size() || strings.Contains(name, "/") || !validPath(name) {
			return nil, fmt.Errorf("tree %s is malformed at %q", id, name)
		}
		entries[name], data = TreeEntry{name, uint32(mode), ID(hex.EncodeToString(rest[:f.size()]))}, rest[f.size():]
	}
	return entries, nil
}

// validPath reports whether git would check out a path. A sparse index ends a folder's with a slash.
func validPath(name string) bool {
	for element := range strings.SplitSeq(strings.TrimSuffix(name, "/"), "/") {
		if element == "" || element == "." || element == ".." || strings.EqualFold(element, ".git") {
			return false
		}
	}
	return true
}

// tagTarget returns the object that a tag names.
func tagTarget(data []byte) ID {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	return ID(bytes.TrimPrefix(line, []byte("object ")))
}

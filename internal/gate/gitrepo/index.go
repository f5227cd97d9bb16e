package gitrepo

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The flags of an index entry. The upper half is git's second, optional field.
const (
	flagNameLength   = 0x0fff
	flagStage        = 0x3000
	flagExtended     = 0x4000
	flagSkipWorktree = 0x4000 << 16
)

// The offsets of fields in an index entry.
const (
	offsetModified = 8
	offsetMode     = 24
	offsetSize     = 36
	statSize       = 40
)

// maxIndexNames bounds the paths in an index, which version 4 compresses.
const maxIndexNames = 256 << 20

var errDamagedIndex = errors.New("the index is damaged")

// An Index is the list of files that the next commit will have.
type Index struct {
	Entries []IndexEntry

	format  Format
	version uint32
	trees   []byte // the extension that caches the hashes of folders
	sparse  bool   // whole folders may be entries
}

// An IndexEntry is a file in an [Index].
type IndexEntry struct {
	TreeEntry
	flags uint32
	stat  [statSize]byte // lets git see that a file is unchanged without reading it
}

// unmerged reports whether the entry is one side of a conflict.
func (e *IndexEntry) unmerged() bool { return e.flags&flagStage != 0 }

// Skipped reports whether git assumes that the working file matches the entry, even if it is missing.
func (e *IndexEntry) Skipped() bool { return e.flags&flagSkipWorktree != 0 }

// SetSkipped sets what [IndexEntry.Skipped] reports.
func (e *IndexEntry) SetSkipped(skipped bool) {
	if e.flags &^= flagSkipWorktree; skipped {
		e.flags |= flagSkipWorktree
	}
}

// ParseIndex decodes an index. No data is an empty index.
func ParseIndex(data []byte, f Format) (*Index, error) {
	x := &Index{format: f, version: 2}
	if data == nil {
		return x, nil
	}
	if len(data) < 12+f.size() || string(data[:4]) != "DIRC" {
		return nil, errDamagedIndex
	}
	if x.version = binary.BigEndian.Uint32(data[4:]); x.version < 2 || x.version > 4 {
		return nil, fmt.Errorf("the index has version %d: convert it with `git update-index --index-version 4`", x.version)
	}
	count, rest := binary.BigEndian.Uint32(data[8:]), data[12:len(data)-f.size()]
	names := 0
	for i := range count {
		if rest = x.parseEntry(rest); rest == nil {
			return nil, errDamagedIndex
		}
		if names += len(x.Entries[i].Name); names > maxIndexNames {
			return nil, fmt.Errorf("the paths in the index take over %d MiB: run git yourself", maxIndexNames>>20)
		}
	}
	for len(rest) > 0 {
		if len(rest) < 8 || int64(binary.BigEndian.Uint32(rest[4:])) > int64(len(rest)-8) {
			return nil, errDamagedIndex
		}
		end := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		switch name := string(rest[:4]); {
		case name == "TREE":
			x.trees = rest[:end]
		case name == "sdir":
			x.sparse = true
		case name == "link":
			return nil, errors.New("the index is split: unset core.splitIndex and run `git update-index --no-split-index`")
		case name[0] < 'A' || name[0] > 'Z': // the others are optional
			return nil, fmt.Errorf("the index needs the unknown extension %q", name)
		}
		rest = rest[end:]
	}
	for i, e := range x.Entries {
		if !validPath(e.Name) || i > 0 && cmp.Or(strings.Compare(x.Entries[i-1].Name, e.Name), cmp.Compare(x.Entries[i-1].flags&flagStage, e.flags&flagStage)) >= 0 {
			return nil, fmt.Errorf("%w at %q", errDamagedIndex, e.Name)
		}
	}
	return x, nil
}

// parseEntry appends one entry and returns what follows it, or nil if it is malformed.
func (x *Index) parseEntry(data []byte) []byte {
	at := statSize + x.format.size()
	if len(data) < at+4 {
		return nil
	}
	e := IndexEntry{stat: [statSize]byte(data), flags: uint32(binary.BigEndian.Uint16(data[at:]))}
	e.Mode, e.ID = binary.BigEndian.Uint32(data[offsetMode:]), ID(hex.EncodeToString(data[statSize:at]))
	if at += 2; e.flags&flagExtended != 0 {
		e.flags |= uint32(binary.BigEndian.Uint16(data[at:])) << 16
		at += 2
	}
	e.flags &^= flagNameLength | flagExtended
	if x.version == 4 { // the name begins like the one before
		reader := bytes.NewReader(data[at:])
		strip, err := readOffset(reader)
		if len(x.Entries) > 0 {
			e.Name = x.Entries[len(x.Entries)-1].Name
		}
		if err != nil || strip > int64(len(e.Name)) {
			return nil
		}
		e.Name, at = e.Name[:len(e.Name)-int(strip)], len(data)-reader.Len()
	}
	length := bytes.IndexByte(data[at:], 0)
	end := at + length + 1
	if x.version < 4 {
		end = (end + 7) &^ 7
	}
	if length < 0 || end > len(data) || len(e.Name)+length > maxPathLength {
		return nil
	}
	e.Name += string(data[at : at+length])
	x.Entries = append(x.Entries, e)
	return data[end:]
}

// Encode returns the index as a file.
func (x *Index) Encode() []byte {
	version := x.version
	if slices.ContainsFunc(x.Entries, func(e IndexEntry) bool { return e.flags>>16 != 0 }) {
		version = max(version, 3)
	} else if version == 3 {
		version = 2
	}
	data := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte("DIRC"), version), uint32(len(x.Entries)))
	previous := ""
	for _, e := range x.Entries {
		start, flags := len(data), uint16(e.flags)|uint16(min(len(e.Name), flagNameLength))
		data, _ = hex.AppendDecode(append(data, e.stat[:]...), []byte(e.ID))
		if e.flags>>16 == 0 {
			data = binary.BigEndian.AppendUint16(data, flags)
		} else {
			data = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(data, flags|flagExtended), uint16(e.flags>>16))
		}
		if version < 4 {
			data = append(data, e.Name...)
			data = append(data, make([]byte, 8-(len(data)-start)%8)...)
			continue
		}
		shared := 0
		for shared < min(len(previous), len(e.Name)) && previous[shared] == e.Name[shared] {
			shared++
		}
		data = append(append(appendOffset(data, len(previous)-shared), e.Name[shared:]...), 0)
		previous = e.Name
	}
	if data = append(data, x.trees...); x.sparse {
		data = append(data, "sdir\x00\x00\x00\x00"...)
	}
	sum := x.format.newHash()
	sum.Write(data)
	return sum.Sum(data)
}

// value returns a hash of what the index means, which git's refreshing does not
// change. It is empty for an index with no entries, which means the same as none.
func (x *Index) value() string {
	if len(x.Entries) == 0 {
		return ""
	}
	sum := sha256.New()
	var record []byte
	for _, e := range x.Entries {
		record = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(record[:0], e.Mode), e.flags)
		sum.Write(append(append(append(record, e.ID...), e.Name...), 0))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Distrust makes git read the files that were modified no earlier than the second
// in which the index was written. Git does so itself, going by the time of the
// index's file, but a copy of the index has a later time.
func (x *Index) Distrust(written time.Time) {
	for i := range x.Entries {
		if stat := &x.Entries[i].stat; int64(binary.BigEndian.Uint32(stat[offsetModified:])) >= written.Unix() {
			clear(stat[offsetSize:])
		}
	}
}

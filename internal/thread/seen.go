package thread

import (
	"hash/maphash"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/workspace"
)

// A Version identifies the content that a call read from a file: by its hash, or
// for a large file by its size and modification time.
type Version struct {
	Path     string    `json:"path"`
	Hash     string    `json:"hash,omitempty"`
	Size     int64     `json:"size,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
}

// A knowledge indexes what the model has learned of files' contents on the current
// branch: from results that list reads, and from applied change sets other than a
// person's saves.
//
// It leaves out what precedes the first run that recorded its reads. A write from
// that time may have been followed by a read that the log does not show.
type knowledge struct {
	mu        sync.Mutex
	seq       int64 // of the last entry that is indexed
	recording bool
	seed      maphash.Seed
	// files is keyed by a hash, since one command may write a hundred thousand.
	files map[uint64]knownFile
}

type knownFile struct {
	read *Version // the latest read, unless the thread has created the file since
	// written is a hash of what the thread's latest write since that read left, or zero.
	written uint64
	// broken reports that someone else changed the file between two of those writes, and
	// overtaken that they did so between the read and the first.
	broken, overtaken bool
}

// Files gives [Log.Unseen] access to what only the gate knows.
type Files interface {
	// Key returns the same text for every name of a file.
	Key(path string) string
	Changes(workspace.ChangeSet) iter.Seq2[workspace.Change, error]
	// IsUnchanged reports whether a file still has the size and time that a read recorded.
	IsUnchanged(c workspace.Change, read Version) (bool, error)
}

// Unseen returns the paths of the changes whose before side the thread has not seen,
// although it has read or written the file. It has seen a content if it read that
// content, or if its own writes lead there from content that it read or from no file.
//
// Each entry of the log is indexed once, so a call costs no more on a long thread.
func (l *Log) Unseen(changes []workspace.Change, files Files) (paths []string, err error) {
	k := &l.history.knowledge
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.update(l, files); err != nil {
		k.seq = 0
		return nil, err
	}
	for _, c := range changes {
		file, seen := k.files[maphash.String(k.seed, files.Key(c.Path))], true
		switch {
		case file.written != 0:
			seen = !file.broken && file.written == k.contentOf(c.Before) && (!file.overtaken || file.read.Hash == c.Before.Hash)
		case file.read != nil && file.read.Hash != "":
			seen = file.read.Hash == c.Before.Hash
		case file.read != nil:
			if seen, err = files.IsUnchanged(c, *file.read); err != nil {
				return nil, err
			}
		}
		if !seen {
			paths = append(paths, c.Path)
		}
	}
	return paths, nil
}

// since returns the entries of the current branch after a position, newest first. If
// the position is zero or not on the branch, it returns them all and reports that.
func (l *Log) since(position int64) (entries []*Entry, all bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	seq := l.history.Len()
	for ; seq > 0 && seq != position; seq = l.history.parent(seq) {
		entries = append(entries, l.history.entries[seq-1])
	}
	return entries, seq == 0
}

func (k *knowledge) update(l *Log, files Files) error {
	entries, all := l.since(k.seq)
	if all {
		k.recording, k.seed, k.files = false, maphash.MakeSeed(), map[uint64]knownFile{}
	}
	for _, e := range slices.Backward(entries) {
		k.seq = e.Seq
		if k.recording = k.recording || e.Kind == KindRun && e.Run.RecordsReads; !k.recording {
			continue
		}
		if e.Kind == KindApplied && (e.Call != "" || e.Undoes > 0 || e.Redoes > 0) {
			for c, err := range files.Changes(*e.Set) {
				if err != nil {
					return err
				}
				key := maphash.String(k.seed, files.Key(c.Path))
				k.files[key] = k.after(k.files[key], c)
			}
		}
		for i, read := range e.Seen {
			k.files[maphash.String(k.seed, files.Key(read.Path))] = knownFile{read: &e.Seen[i]}
		}
	}
	return nil
}

// after returns what is known of a file once the thread has changed it.
func (k *knowledge) after(file knownFile, c workspace.Change) knownFile {
	switch {
	case c.Before == nil || c.Before.Kind != workspace.File:
		file = knownFile{}
	case file.written != 0:
		file.broken = file.broken || file.written != k.contentOf(c.Before)
	case file.read != nil && file.read.Hash != "":
		file.overtaken = file.read.Hash != c.Before.Hash
	case file.read != nil: // the write has replaced the time
		file.overtaken = file.read.Size != c.Before.Size
	}
	file.written = k.contentOf(c.After)
	return file
}

// contentOf never returns zero. The node may be nil.
func (k *knowledge) contentOf(n *workspace.Node) uint64 {
	if n == nil {
		return 1
	}
	return maphash.Comparable(k.seed, [2]string{string(n.Kind), n.Hash}) | 1
}

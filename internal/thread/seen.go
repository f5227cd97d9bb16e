package thread

import (
	"encoding/json"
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
	mu  sync.Mutex
	seq int64 // of the last entry that is indexed
	// stored is the index, in JSON, at the snapshot that the history begins at, if any.
	stored []byte
	knownFiles
}

type knownFiles struct {
	Recording bool
	// Files is keyed by a hash, since one command may write a hundred thousand.
	Files map[uint64]knownFile
}

type knownFile struct {
	// Read is the latest read, unless the thread has created the file since.
	Read *Version `json:",omitzero"`
	// Written is a hash of what the thread's latest write since that read left, or zero.
	Written uint64 `json:",omitzero"`
	// Broken reports that someone else changed the file between two of those writes, and
	// Overtaken that they did so between the read and the first.
	Broken, Overtaken bool `json:",omitzero"`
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
		return nil, err
	}
	for _, c := range changes {
		file, seen := k.Files[shortHash(files.Key(c.Path))], true
		switch {
		case file.Written != 0:
			seen = !file.Broken && file.Written == contentOf(c.Before) && (!file.Overtaken || file.Read.Hash == c.Before.Hash)
		case file.Read != nil && file.Read.Hash != "":
			seen = file.Read.Hash == c.Before.Hash
		case file.Read != nil:
			if seen, err = files.IsUnchanged(c, *file.Read); err != nil {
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
// the position is zero or not on the branch, it returns all that the history has, and reports that.
func (l *Log) since(position int64) (entries []*Entry, fromStart bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	seq := l.history.Len()
	for ; seq > l.history.base && seq != position; seq = l.history.parent(seq) {
		entries = append(entries, l.history.entry(seq))
	}
	return entries, position == 0 || seq != position
}

func (k *knowledge) update(l *Log, files Files) error {
	entries, fromStart := l.since(k.seq)
	last := k.seq
	k.seq = 0 // so that the next call starts again if this one fails
	if fromStart {
		k.knownFiles = knownFiles{Files: map[uint64]knownFile{}}
	}
	if fromStart && k.stored != nil {
		if err := json.Unmarshal(k.stored, &k.knownFiles); err != nil {
			return err
		}
	}
	for _, e := range slices.Backward(entries) {
		last = e.Seq
		if k.Recording = k.Recording || e.Kind == KindRun && e.Run.RecordsReads; !k.Recording {
			continue
		}
		if e.Kind == KindApplied && (e.Call != "" || e.Undoes > 0 || e.Redoes > 0) {
			for c, err := range files.Changes(*e.Set) {
				if err != nil {
					return err
				}
				key := shortHash(files.Key(c.Path))
				k.Files[key] = k.Files[key].after(c)
			}
		}
		for i, read := range e.Seen {
			k.Files[shortHash(files.Key(read.Path))] = knownFile{Read: &e.Seen[i]}
		}
	}
	k.seq = last
	return nil
}

// after returns what is known of a file once the thread has changed it.
func (file knownFile) after(c workspace.Change) knownFile {
	switch {
	case c.Before == nil || c.Before.Kind != workspace.File:
		file = knownFile{}
	case file.Written != 0:
		file.Broken = file.Broken || file.Written != contentOf(c.Before)
	case file.Read != nil && file.Read.Hash != "":
		file.Overtaken = file.Read.Hash != c.Before.Hash
	case file.Read != nil: // the write has replaced the time
		file.Overtaken = file.Read.Size != c.Before.Size
	}
	file.Written = contentOf(c.After)
	return file
}

// contentOf never returns zero. The node may be nil.
func contentOf(n *workspace.Node) uint64 {
	if n == nil {
		return 1
	}
	return shortHash(string(n.Kind)+" "+n.Hash) | 1
}

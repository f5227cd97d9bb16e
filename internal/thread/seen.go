package thread

import (
	"slices"
	"time"
)

// A Version identifies the content that a call read from a file: by its hash, or
// for a large file by its size and modification time.
type Version struct {
	Path     string    `json:"path"`
	Hash     string    `json:"hash,omitempty"`
	Size     int64     `json:"size,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
}

// Accesses returns the entries of the current branch from which the model learned
// what files hold, newest first: results that list reads, and applied change
// sets other than a person's saves.
//
// It leaves out what precedes the first run that recorded its reads. A write from
// that time may have been followed by a read that the log does not show.
func (l *Log) Accesses() []*Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	var accesses []*Entry
	recorded := 0
	for seq := l.history.Len(); seq > 0; seq = l.history.parent(seq) {
		switch e := l.history.entries[seq-1]; {
		case len(e.Seen) > 0, e.Kind == KindApplied && (e.Call != "" || e.Undoes > 0 || e.Redoes > 0):
			accesses = append(accesses, e)
		case e.Kind == KindRun && e.Run.RecordsReads:
			recorded = len(accesses)
		}
	}
	return slices.Clip(accesses[:recorded])
}

package thread

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread/auditline"
)

// A Log appends to a thread under its lease. It is safe for concurrent use.
//
// Appended entries change the state at once, and the next Flush stores them
// atomically. After any error every Flush fails, so that no caller acts on a
// state that the database does not hold.
type Log struct {
	cache *Cache
	lease *storage.Lease

	mu      sync.Mutex
	history *History
	// auditHead is the last link of the audit chain, and storedAudit is the last
	// link that has been stored.
	auditHead, storedAudit storage.Link
	batch                  storage.Batch
	recent                 recentBlobs
	storing                chan error // the outcome of a commit of blobs, while one is under way
	observe                func(*Entry)
	sealer                 *time.Timer // set while stored records wait for their seal
	err                    error
}

// SealInterval is the longest that a stored audit record of a working run waits
// for its seal. Only seals have a global order, so they are what a reader follows.
const SealInterval = 5 * time.Second

type leaseCheckKey struct{}

// WithLeaseCheck returns a context that makes [Cache.Open] call check after it
// acquires the lease, and fail if check fails. The queue uses this to detect a
// job that was reassigned before its lease was acquired.
func WithLeaseCheck(ctx context.Context, check func(context.Context) error) context.Context {
	return context.WithValue(ctx, leaseCheckKey{}, check)
}

// Open leases a thread and reads its whole history.
func (c *Cache) Open(ctx context.Context, id string) (*Log, error) { return c.open(ctx, id, c.Take) }

func (c *Cache) open(ctx context.Context, id string, take func(context.Context, storage.Thread) (*History, error)) (*Log, error) {
	lease, err := c.db.Acquire(ctx, id)
	if err != nil {
		return nil, err
	}
	history, err := take(ctx, lease.Thread)
	if check, ok := ctx.Value(leaseCheckKey{}).(func(context.Context) error); ok && err == nil {
		err = check(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.db.Release(context.WithoutCancel(ctx), lease))
	}
	return &Log{cache: c, lease: lease, history: history, auditHead: lease.AuditHead, storedAudit: lease.AuditHead}, nil
}

// Close drops anything that was not flushed and releases the lease.
func (l *Log) Close(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.awaitBlobs()
	if l.err == nil && len(l.batch.Entries) == 0 {
		l.cache.Return(l.history)
	}
	if l.sealer != nil {
		l.sealer.Stop()
	}
	l.err = errors.New("the thread's run has ended")
	return l.cache.db.Release(context.WithoutCancel(ctx), l.lease)
}

// Discard drops everything that has been appended since the last flush.
func (l *Log) Discard(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	row := l.lease.Thread
	row.Head = l.history.Len() - int64(len(l.batch.Entries))
	if l.err == nil && len(l.batch.Entries) > 0 {
		l.history = newHistory(row)
		l.err = l.history.catchUp(ctx, l.cache.db, row.Head)
	}
	l.batch, l.auditHead = storage.Batch{}, l.storedAudit
	l.recent.clear()
	return l.err
}

// Row returns the thread's row as it stood when leased.
func (l *Log) Row() storage.Thread { return l.lease.Thread }

// Lost returns a channel that is closed if the lease cannot be kept. It may be nil.
func (l *Log) Lost() <-chan struct{} { return l.lease.Lost }

// Observe registers a function to call with each entry, in order, once the entry
// is stored. The function must not use the log.
func (l *Log) Observe(observe func(*Entry)) { l.observe = observe }

// Read calls read with the current state, while holding the log's lock.
func (l *Log) Read(read func(*State)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	read(l.history.head)
}

// Len returns the position of the last entry.
func (l *Log) Len() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history.Len()
}

// LastJob returns the highest number that a job has had, on any branch.
func (l *Log) LastJob() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history.lastJob
}

// AppendJob gives a start entry the next job number, and appends it.
func (l *Log) AppendJob(start *Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if start.Job = l.history.lastJob + 1; l.err == nil {
		l.err = l.append(nil, []*Entry{start})
	}
}

// Append adds entries, which are all stored by the same Flush.
func (l *Log) Append(entries ...*Entry) { l.Audit(nil, entries...) }

// Audit is like Append, and also adds the audit record for the entries.
func (l *Log) Audit(record *audit.Record, entries ...*Entry) {
	l.AuditWrite(record, nil, nil, entries...)
}

// AuditWrite is like Audit, and also adds the versions that the entries give to memory
// files. If files is not nil, they are written by the same commit, and the caller must
// flush before it unlocks them.
func (l *Log) AuditWrite(record *audit.Record, versions []storage.MemoryVersion, files *storage.FileBatch, entries ...*Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err, l.batch.Versions = l.append(record, entries), append(l.batch.Versions, versions...)
		if files != nil {
			l.batch.Files, l.batch.Sync = files, true
		}
	}
}

func (l *Log) append(record *audit.Record, entries []*Entry) error {
	now := time.Now()
	for _, entry := range entries {
		entry.Time = cmp.Or(entry.Time, now.UnixMilli())
		pause := l.history.head.Pause
		data, err := encode(entry)
		if err == nil {
			err = l.history.add(entry, len(data))
		}
		if err != nil {
			return fmt.Errorf("recording a %s entry: %w", entry.Kind, err)
		}
		l.batch.Entries = append(l.batch.Entries, storage.Entry{Seq: entry.Seq, Data: data})
		l.noteResolution(pause, entry)
	}
	if record == nil {
		return nil
	}
	line := *record
	line.Time, line.Thread = now.UTC(), l.lease.Thread.ID
	line.User, line.Host = cmp.Or(line.User, storage.Account()), storage.Host()
	body, err := auditline.Encode(line)
	if err != nil {
		return fmt.Errorf("recording an audit line: %w", err)
	}
	l.auditHead = l.auditHead.Next(body)
	l.batch.Audit = append(l.batch.Audit, l.auditHead)
	return nil
}

// maxJSONDepth is the deepest nesting that encoding/json decodes.
const maxJSONDepth = 10_000

// encode returns the JSON of an entry. It does not escape HTML in a call's
// arguments, so that a request built from a reloaded thread is unchanged and
// still hits the provider's cache.
func encode(entry *Entry) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(entry); err != nil {
		return nil, err
	}
	// Raw JSON that is within the depth limit can exceed it once nested in an entry.
	if data.Len() > 2*maxJSONDepth && !json.Valid(data.Bytes()) {
		return nil, errors.New("it nests too deeply to be read back")
	}
	return bytes.TrimSuffix(data.Bytes(), []byte("\n")), nil
}

// SetSummary sets the status and title that the next Flush stores. An empty
// argument leaves that value unchanged.
func (l *Log) SetSummary(status, title string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.batch.Status, l.batch.Title = cmp.Or(status, l.batch.Status), cmp.Or(title, l.batch.Title)
}

// Flush stores what has been appended. Cancelling ctx does not stop it: a
// cancelled run still has to record what it did.
func (l *Log) Flush(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.flush(ctx)
}

// Sync is like Flush, but the commit also survives a power loss. Call it before
// an action that has effects outside the database.
func (l *Log) Sync(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.batch.Sync = true
	return l.flush(ctx)
}

func (l *Log) flush(ctx context.Context) error {
	l.awaitBlobs()
	batch := &l.batch
	if l.err != nil || len(batch.Entries)+len(batch.Audit)+len(batch.Blobs) == 0 && batch.Status == "" && !batch.Sync {
		return l.err
	}
	if err := l.cache.db.Commit(context.WithoutCancel(ctx), l.lease, batch); err != nil {
		l.err = fmt.Errorf("saving thread %q: %w", l.lease.Thread.ID, err)
		return l.err
	}
	if l.observe != nil {
		for _, entry := range l.history.entries[len(l.history.entries)-len(batch.Entries):] {
			l.observe(entry)
		}
	}
	if batch.ChangesOutbox() && l.cache.outboxChanged != nil {
		l.cache.outboxChanged()
	}
	if l.storedAudit = l.auditHead; len(batch.Audit) > 0 {
		l.sealSoon(ctx)
	}
	clear(batch.Blobs)
	l.batch = storage.Batch{Entries: batch.Entries[:0], Audit: batch.Audit[:0], Blobs: batch.Blobs[:0]}
	if l.recent.bytes > maxRecentBytes {
		l.recent.clear()
	}
	return nil
}

// sealSoon seals the chain after SealInterval, unless a seal is already due. It
// uses a timer because a run may spend minutes in one call, without a commit.
func (l *Log) sealSoon(ctx context.Context) {
	if l.sealer != nil || l.err != nil {
		return
	}
	l.sealer = time.AfterFunc(SealInterval, func() {
		l.mu.Lock()
		l.sealer = nil
		l.mu.Unlock()
		if l.cache.db.Seal(context.WithoutCancel(ctx), l.lease) != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.sealSoon(ctx)
		}
	})
}

// Package storage defines the interface that Paddock's databases implement.
package storage

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"iter"
	"time"
)

// Errors that callers can test for with [errors.Is].
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	// ErrBusy means that a live process holds the thread's lease.
	ErrBusy = errors.New("the thread is in use by another run")
	// ErrLeaseLost means that another run has taken the thread over.
	ErrLeaseLost = errors.New("another run has taken this thread over")
	// ErrUnavailable marks a transient failure, such as a database restart.
	// A commit that fails with it may or may not have happened.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrInvalid marks a request that no database accepts, such as an id that is too long.
	ErrInvalid = errors.New("invalid request")
	// ErrFull means that there is no space for a write. No part of the write was stored.
	ErrFull = errors.New("the database is out of space")
	// ErrDamaged means that what the database holds is not what was written.
	ErrDamaged = errors.New("the database is damaged")
	ErrClosed  = errors.New("the database is closed")
)

// A DB holds threads, their logs and blobs, shared files and the audit chains.
// It is safe for concurrent use. A SQL database may also be shared by several
// processes.
type DB interface {
	Threads
	Logs
	Snapshots
	Contents
	Files
	Audit
	Outbox
	Memory

	// Lock takes a named lock that excludes all other users of the database. The
	// lock is released if its holder dies.
	Lock(ctx context.Context, name string) (unlock func(), err error)
	Close() error
}

// Threads is the index of threads.
type Threads interface {
	// CreateThread fails with ErrExists if the id is taken. It ignores Head, and
	// fills in Status and the times if they are zero.
	CreateThread(ctx context.Context, thread Thread) error
	Thread(ctx context.Context, id string) (Thread, error)
	Threads(ctx context.Context, query ThreadQuery) ([]Thread, error)
	// PatchThread merges keys into a thread's metadata.
	PatchThread(ctx context.Context, id string, metadata map[string]any) error
	// DeleteThread removes a thread and its log. In the same commit, it adds
	// [DeletionBody] to the thread's audit chain, which it keeps, and seals that. It
	// fails with ErrBusy while the thread is leased, and with ErrUnsettled while it
	// is unsettled.
	DeleteThread(ctx context.Context, id string) error
}

// A Thread is a row of the index.
type Thread struct {
	ID       string
	Agent    string
	Owner    string
	Status   string // idle, busy, interrupted or error
	Title    string
	Metadata map[string]any // with the types that JSON decodes to; never nil when read
	// Origin is a random value that the creator sets. It distinguishes a thread from
	// a deleted thread that had the same id.
	Origin string
	// Unsettled reports that the stored status is [StatusUnsettled].
	Unsettled bool
	Head      int64 // Seq of the last entry
	Created   time.Time
	Updated   time.Time // may lag the last commit by a second while the thread is leased
}

// A ThreadQuery selects threads. Zero fields select all.
type ThreadQuery struct {
	IDs           []string
	Agent         string
	Owner         *string
	Status        string
	Unsettled     bool           // only the unsettled threads
	Title         string         // a part of the title, in any letter case
	Metadata      map[string]any // keys that must be present and equal
	UpdatedBefore time.Time
	CreatedBy     time.Time // at or before
	SortBy        string    // updated_at (the default), created_at, thread_id or status
	Ascending     bool
	Offset, Limit int
}

// Logs holds each thread's entries, written under a lease.
type Logs interface {
	// Acquire leases a thread, and keeps the lease alive until Release. It fails at
	// once with ErrBusy if a live process holds the lease. SQLite detects a dead
	// holder immediately, and PostgreSQL when the holder's lease expires.
	Acquire(ctx context.Context, thread string) (*Lease, error)
	// Leased reports whether a live process holds the thread's lease. Unlike a trial
	// of Acquire, it cannot make someone else's Acquire fail.
	Leased(ctx context.Context, thread string) (bool, error)
	// Commit stores a batch atomically. It fails with ErrLeaseLost unless the lease
	// is the thread's newest. The entries and links must continue their sequences.
	// Commit may retain the batch's byte slices, but not the batch itself.
	// Cancelling ctx does not abort a commit if its outcome would then be unknown.
	Commit(ctx context.Context, lease *Lease, batch *Batch) error
	// Seal adds the head of the thread's audit chain to the global chain, if the
	// chain has grown since it was last sealed. It does nothing if the lease has ended.
	Seal(ctx context.Context, lease *Lease) error
	// Release seals the audit chain and ends a lease. Releasing a lease that has
	// ended does nothing. Cancelling ctx does not stop it.
	Release(ctx context.Context, lease *Lease) error
	// Entries yields the entries after a position, in order. The loop's body may use the DB.
	Entries(ctx context.Context, thread string, after int64) iter.Seq2[Entry, error]
}

// A Lease is the sole right to append to a thread.
type Lease struct {
	Thread    Thread // as it was when leased
	Epoch     int64
	AuditHead Link // the last link of the thread's chain, without its body; zero if none
	// Lost is closed if the lease cannot be kept. It may be nil.
	Lost <-chan struct{}
	// Token is private to the DB that granted the lease.
	Token any
}

// A Batch is one commit to a thread.
type Batch struct {
	Entries []Entry
	Audit   []Link
	Blobs   []Blob
	// Versions are of the memory files that the entries change. The thread must
	// have stored their contents, in this batch or before.
	Versions []MemoryVersion
	// Files, if not nil, are the writes to a store mount that the entries record.
	Files *FileBatch
	// Resolutions end earlier pauses, and Deliveries announce a new one. See [Outbox].
	Resolutions []Resolution
	Deliveries  []Delivery
	// Status and Title replace the thread's unless they are empty.
	Status, Title string
	// Sync makes the commit survive a power loss and not only a crash.
	Sync bool
}

// A FileBatch is a change to the files of one space. The thread must have stored
// their contents, in the same [Batch] or before.
type FileBatch struct {
	Space string
	// Lock names the lock that the caller holds on the space. The commit fails with
	// ErrLeaseLost if the lock has expired. It may also release the lock to other
	// processes, but the caller must still unlock.
	Lock   string
	Put    []File
	Delete []string // paths, none of which is in Put
}

// An Entry is an item of a thread's log. Seq counts from 1 without gaps.
type Entry struct {
	Seq  int64
	Data json.RawMessage
}

// Contents stores each blob once, under its hexadecimal SHA-256. A blob is kept
// as long as a shared file, a version of a memory file or a thread that stored it
// refers to it.
type Contents interface {
	// PutBlob stores a blob of any size for an existing thread, using bounded
	// memory. It fails with ErrInvalid if hash does not match content.
	PutBlob(ctx context.Context, thread, hash string, content io.Reader) error
	OpenBlob(ctx context.Context, hash string) (io.ReadCloser, error)
	// ThreadBlobs yields the hashes that a thread has stored.
	ThreadBlobs(ctx context.Context, thread string) iter.Seq2[string, error]
	// ShareBlobs makes the thread to refer to all the blobs of the thread from.
	ShareBlobs(ctx context.Context, from, to string) error
	// Sweep frees the blobs that nothing refers to. It may run concurrently with commits.
	Sweep(ctx context.Context) (freedBytes int64, err error)
}

// MaxBatchBlob is the size of the largest blob that a Batch may hold.
const MaxBatchBlob = 1 << 20

// A Blob is data that is small enough to be stored as part of a Batch.
type Blob struct {
	Hash string
	Data []byte
}

// Files holds the trees of the store backend. A space is matched exactly, and
// paths are as in backend.FS.
type Files interface {
	File(ctx context.Context, space, path string) (File, error)
	// Dir returns the files directly in a directory, sorted by path.
	Dir(ctx context.Context, space, dir string) ([]File, error)
	// PutFile creates or replaces a file, with the content that its Hash names.
	PutFile(ctx context.Context, space string, file File, content io.Reader) error
	DeleteFile(ctx context.Context, space, path string) error
}

// A File is a file, directory or link in a space.
type File struct {
	Path     string
	Mode     fs.FileMode
	Size     int64
	Hash     string // empty for a directory
	Modified time.Time
}

// Audit reads the audit chains. A loop over any of its sequences may use the DB.
type Audit interface {
	// Links yields a thread's chain after a position, in order.
	Links(ctx context.Context, thread string, after int64) iter.Seq2[Link, error]
	// Chains yields the ids of the threads that have a chain, deleted ones too.
	Chains(ctx context.Context) iter.Seq2[string, error]
	// Seals yields the global chain after a position, in order.
	Seals(ctx context.Context, after int64) iter.Seq2[Link, error]
}

package storage

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Limits that every DB enforces, in bytes unless noted.
const (
	MaxID       = 512 // of a thread's id, agent or owner
	MaxMetadata = 1 << 20
	MaxQueryIDs = 10_000 // ids in a ThreadQuery
	MaxQueryKey = 100    // metadata keys in a ThreadQuery
)

// Now returns the time at the precision that every DB keeps.
func Now() time.Time { return time.UnixMicro(time.Now().UnixMicro()).UTC() }

// Prepare validates a thread that is about to be created and fills in its defaults.
func (t Thread) Prepare() (Thread, error) {
	if t.ID == "" {
		return t, fmt.Errorf("%w: a thread needs an id", ErrInvalid)
	}
	if n := max(len(t.ID), len(t.Agent), len(t.Owner), len(t.Status)); n > MaxID {
		return t, fmt.Errorf("%w: a thread's id, agent and owner may have %d bytes each, not %d", ErrInvalid, MaxID, n)
	}
	if t.Created.IsZero() {
		t.Created = Now()
	}
	if t.Updated.IsZero() {
		t.Updated = t.Created
	}
	t.Created = t.Created.Truncate(time.Microsecond).UTC()
	t.Updated = t.Updated.Truncate(time.Microsecond).UTC()
	t.Status, t.Unsettled, t.Head = cmp.Or(t.Status, "idle"), false, 0
	return t, nil
}

// Prepare validates a query and fills in its defaults.
func (q ThreadQuery) Prepare() (ThreadQuery, error) {
	q.SortBy, q.Title = cmp.Or(q.SortBy, "updated_at"), FoldTitle(q.Title)
	switch q.SortBy {
	case "updated_at", "created_at", "thread_id", "status":
	default:
		return q, fmt.Errorf("%w: threads sort by updated_at, created_at, thread_id or status, not %q", ErrInvalid, q.SortBy)
	}
	if q.Offset < 0 || q.Limit < 0 {
		return q, fmt.Errorf("%w: offset and limit cannot be negative", ErrInvalid)
	}
	if len(q.IDs) > MaxQueryIDs || len(q.Metadata) > MaxQueryKey {
		return q, fmt.Errorf("%w: a search may name %d ids and %d metadata keys", ErrInvalid, MaxQueryIDs, MaxQueryKey)
	}
	return q, nil
}

// FoldTitle returns the case-folded form of a title, which searches compare.
func FoldTitle(title string) string { return strings.ToLower(strings.ToUpper(title)) }

// Metadata is a thread's metadata with each value as canonical JSON, so that
// equal values have equal bytes.
type Metadata map[string]json.RawMessage

// NewMetadata encodes values.
func NewMetadata(values map[string]any) (Metadata, error) { return Metadata(nil).Merge(values) }

// Merge returns m with values added or replaced.
func (m Metadata) Merge(values map[string]any) (Metadata, error) {
	if len(values) == 0 {
		return m, nil
	}
	// A round trip turns structs into maps, whose keys are sorted when encoded.
	data, err := json.Marshal(values)
	if err != nil {
		return nil, fmt.Errorf("%w: metadata: %w", ErrInvalid, err)
	}
	var plain map[string]any
	if err := json.Unmarshal(data, &plain); err != nil {
		return nil, fmt.Errorf("%w: metadata: %w", ErrInvalid, err)
	}
	merged := make(Metadata, len(m)+len(plain))
	for key, value := range m {
		merged[key] = value
	}
	for key, value := range plain {
		merged[key], _ = json.Marshal(value) // it came from JSON
	}
	size := 0
	for key, value := range merged {
		size += len(key) + len(value)
	}
	if size > MaxMetadata {
		return nil, fmt.Errorf("%w: a thread's metadata may have %d bytes, not %d", ErrInvalid, MaxMetadata, size)
	}
	return merged, nil
}

// Values decodes m into a new map.
func (m Metadata) Values() map[string]any {
	values := make(map[string]any, len(m))
	for key, data := range m {
		var value any
		_ = json.Unmarshal(data, &value) // Merge encoded it
		values[key] = value
	}
	return values
}

// Validate returns an error unless the batch continues a log and an audit chain
// of the given lengths, and its blobs are small enough.
func (b *Batch) Validate(head, auditHead int64) error {
	for i, entry := range b.Entries {
		if want := head + int64(i) + 1; entry.Seq != want {
			return fmt.Errorf("%w: entry %d where %d is next", ErrInvalid, entry.Seq, want)
		}
	}
	for i, link := range b.Audit {
		if want := auditHead + int64(i) + 1; link.Seq != want {
			return fmt.Errorf("%w: audit record %d where %d is next", ErrInvalid, link.Seq, want)
		}
	}
	for _, blob := range b.Blobs {
		if len(blob.Data) > MaxBatchBlob {
			return fmt.Errorf("%w: a blob of %d bytes is too large for a batch", ErrInvalid, len(blob.Data))
		}
	}
	return nil
}

// ThreadError adds a thread's id to err.
func ThreadError(id string, err error) error { return fmt.Errorf("thread %q: %w", id, err) }

// HashError returns the error for a blob that does not match the hash given for it.
func HashError(claimed, actual string) error {
	return fmt.Errorf("%w: the content's hash is %s, not %s; it may have changed while it was read", ErrInvalid, actual, claimed)
}

package thread

import "sync"

// recentBlobs holds the blobs that a log has yet to store, and some that it has just
// stored. They change only under the log's lock. Readers take only mu, so that they
// never wait for a commit.
type recentBlobs struct {
	mu sync.RWMutex
	// previous holds the blobs of a commit that is under way.
	current, previous map[string][]byte
	bytes             int // that current takes
}

func (r *recentBlobs) get(hash string) (data []byte, ok bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if data, ok = r.current[hash]; !ok {
		data, ok = r.previous[hash]
	}
	return data, ok
}

// add reports whether the blob is new.
func (r *recentBlobs) add(hash string, data []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, ok := r.current[hash]; ok {
		return false
	}
	r.current, r.bytes = put(r.current, hash, data), r.bytes+cap(data)+entryOverhead
	return true
}

func (r *recentBlobs) rotate()       { r.replace(nil, r.current, 0) }
func (r *recentBlobs) dropPrevious() { r.replace(r.current, nil, r.bytes) }
func (r *recentBlobs) clear()        { r.replace(nil, r.previous, 0) }

func (r *recentBlobs) replace(current, previous map[string][]byte, bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current, r.previous, r.bytes = current, previous, bytes
}

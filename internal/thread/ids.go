package thread

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sort"
)

// An idSet holds ids that a thread may never use again.
type idSet struct {
	recent map[string]bool
	// packed holds the sorted, big-endian hashes of the other ids. A snapshot stores it
	// as it is, so that a run can search the ids of a long thread without decoding them.
	packed []byte
}

const hashSize = 8

// shortHash returns a hash that is the same in every process.
func shortHash(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}

func (s *idSet) add(id string) { s.recent = put(s.recent, id, true) }

func (s *idSet) has(id string) bool {
	if found := s.recent[id]; found || len(s.packed) == 0 {
		return found
	}
	_, found := search(s.packed, shortHash(id))
	return found
}

// search returns the offset at which packed has a hash, or would have it.
func search(packed []byte, hash uint64) (offset int, found bool) {
	want := binary.BigEndian.AppendUint64(nil, hash)
	at, found := sort.Find(len(packed)/hashSize, func(i int) int { return bytes.Compare(want, packed[i*hashSize:][:hashSize]) })
	return at * hashSize, found
}

// pack moves the recent ids to the packed ones, and returns those.
func (s *idSet) pack() []byte {
	hashes := make([]uint64, 0, len(s.recent))
	for id := range s.recent {
		hashes = append(hashes, shortHash(id))
	}
	slices.Sort(hashes)
	merged, rest := make([]byte, 0, len(s.packed)+len(hashes)*hashSize), s.packed
	for _, hash := range hashes {
		at, _ := search(rest, hash)
		merged, rest = binary.BigEndian.AppendUint64(append(merged, rest[:at]...), hash), rest[at:]
	}
	s.recent, s.packed = nil, append(merged, rest...)
	return s.packed
}

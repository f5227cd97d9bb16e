package storage

import (
	"crypto/sha256"
	"encoding/hex"
)

// A Link is an item of a hash chain. Seq counts from 1 without gaps.
type Link struct {
	Seq  int64
	Body []byte // a JSON object
	// Hash is the hexadecimal SHA-256 of the previous link's Hash, then Body.
	Hash string
}

// Next returns the link that follows l. The zero Link precedes the first.
func (l Link) Next(body []byte) Link {
	sum := sha256.New()
	sum.Write([]byte(l.Hash))
	sum.Write(body)
	return Link{Seq: l.Seq + 1, Body: body, Hash: hex.EncodeToString(sum.Sum(nil))}
}

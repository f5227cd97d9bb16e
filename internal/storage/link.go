package storage

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"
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

// A Seal is the body of a link in the global chain. It records the hash of the
// head of one thread's chain, and so covers every earlier link of that chain.
type Seal struct {
	Time   time.Time `json:"time"`
	Thread Text      `json:"thread_id"`
	Seq    int64     `json:"seq"`
	Hash   string    `json:"hash"`
}

// SealBody returns the encoded Seal for a thread's head, with the current time.
func SealBody(thread string, head Link) []byte {
	body, _ := json.Marshal(Seal{Now(), Text(thread), head.Seq, head.Hash}) // no field can fail
	return body
}

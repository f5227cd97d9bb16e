// Package audit reads and checks the log of what an agent did, and why it was
// let: every call, verdict, pause and review.
//
// Each thread has a hash chain of records, which outlives the thread. When a
// run ends, the head of its chain is sealed into one global chain. [Verify]
// finds records that were edited, removed or moved.
//
// The hashes have no key, so someone who can write to the database can also
// recompute them. Against that, keep an [Export] beyond their reach and hold
// the database to it with [VerifyAgainst].
package audit

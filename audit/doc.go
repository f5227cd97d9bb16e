// Package audit reads and verifies the log of what an agent did and why it was
// allowed to: every call, verdict, pause and review.
//
// Each thread has a hash chain of records, which is kept even if the thread is
// deleted. Every five seconds while a run works, and when it ends, the head of
// its chain is sealed: its hash is added to one global chain. [Verify] finds
// records that were edited, removed or moved.
//
// The hashes are not keyed, so someone who can write to the database can also
// recompute them. To detect that, keep an [Export] where they cannot change it,
// and compare the database with it using [VerifyAgainst].
package audit

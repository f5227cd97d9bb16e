package engine

import (
	"context"
	"io"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
)

// ThreadBlobs is like [Agent.Blobs], for a reader of one thread. While this agent runs the
// thread, what it has just written is read from memory, as streams do after every write.
func (a *Agent) ThreadBlobs(id string) storage.Blobs {
	return thread.ReadBlobs(throughRun{a.db, a, id})
}

// throughRun is a database that opens blobs through the log of a thread's active run.
type throughRun struct {
	storage.DB
	agent  *Agent
	thread string
}

func (db throughRun) OpenBlob(ctx context.Context, hash string) (io.ReadCloser, error) {
	if r := db.agent.activeRun(db.thread); r != nil {
		return r.log.Open(ctx, hash)
	}
	return db.DB.OpenBlob(ctx, hash)
}

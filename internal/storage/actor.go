package storage

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"sync"
)

// Account returns the name of the account that runs this process. An audit
// record has it when no other user is known.
var Account = sync.OnceValue(func() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return fmt.Sprint("uid ", os.Getuid())
})

// Host returns the name of this machine, for audit records.
var Host = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return cmp.Or(name, "unknown")
})

type actorKey struct{}

// WithActor returns a context whose runs and deletions are recorded as user's.
// It has no effect on who owns or may see a thread.
func WithActor(ctx context.Context, user string) context.Context {
	return context.WithValue(ctx, actorKey{}, user)
}

// Actor returns the user given to [WithActor], or "".
func Actor(ctx context.Context) string {
	user, _ := ctx.Value(actorKey{}).(string)
	return user
}

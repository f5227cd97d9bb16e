package diskfs

import "context"

// A Guard returns an error if a host path must not be read, or written if write
// is true. The gate passes one in the context of each call to a custom backend,
// so that it reaches any disk backend that the custom one wraps.
type Guard func(host string, write bool) error

type guardKey struct{}

// WithGuard returns a context that carries guard.
func WithGuard(ctx context.Context, guard Guard) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

// GuardFrom returns the context's guard, or nil.
func GuardFrom(ctx context.Context) Guard {
	guard, _ := ctx.Value(guardKey{}).(Guard)
	return guard
}

package gate

import (
	"context"
	"runtime"

	"github.com/paddock/paddock/internal/rules"
)

type exactKey struct{}

// WithExactNames returns a context for paths that come from a listing, where a
// backslash is part of a name. On Windows it is always a separator.
func WithExactNames(ctx context.Context) context.Context {
	return context.WithValue(ctx, exactKey{}, runtime.GOOS != "windows")
}

// Clean is [rules.Clean], or [rules.CleanExact] under [WithExactNames].
func Clean(ctx context.Context, path string) (string, error) {
	if exact, _ := ctx.Value(exactKey{}).(bool); exact {
		return rules.CleanExact(path)
	}
	return rules.Clean(path)
}

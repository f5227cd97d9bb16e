package shell

import (
	"context"
	"io"
)

// Streams connect a command to a person's own standard files, for `paddock exec`.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	// Notes holds, once the call has returned, what a model would be told beside the output.
	Notes []string
}

type streamsKey struct{}

// WithStreams returns a context whose commands also read from and write to s, byte for byte
// except for masked secrets.
func WithStreams(ctx context.Context, s *Streams) context.Context {
	return context.WithValue(ctx, streamsKey{}, s)
}

func streamsFrom(ctx context.Context) *Streams {
	s, _ := ctx.Value(streamsKey{}).(*Streams)
	return s
}

package launch

import (
	"cmp"
	"context"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/launch/serve"
)

// killTimeout is how long a command has to die before its whole sandbox is ended.
const killTimeout = 5 * time.Second

// Start implements [executor.Sandbox].
func (sb *Sandbox) Start(ctx context.Context, c executor.Command) (executor.Wait, error) {
	var s executor.Streams
	theirs, err := s.Open(c)
	var started pending
	if err == nil {
		// A job can hold up the first process, by stopping its child before that executes.
		answered := make(chan struct{})
		defer close(answered)
		defer context.AfterFunc(ctx, func() { sb.closeUnless(answered) })()
		started = sb.request(serve.Request{Op: serve.Start, Argv: c.Argv, Env: c.Env, Dir: c.Dir}, theirs[:]...)
	}
	for _, file := range theirs {
		file.Close()
	}
	if err == nil {
		_, err = started.next()
	}
	if err != nil {
		s.Close()
		return nil, err
	}

	ctx, stop := context.WithCancelCause(ctx)
	exited := make(chan struct{})
	go func() {
		stop(sb.watch(ctx))
		select {
		case <-exited:
			return
		default:
		}
		sb.send(serve.Request{Op: serve.Kill, ID: started.id})
		sb.closeUnless(exited)
	}()
	return func() (int, error) {
		report, err := started.next()
		err = cmp.Or(context.Cause(ctx), err)
		close(exited)
		stop(nil)
		s.Finish()
		return int(report.Code), err
	}, nil
}

// closeUnless ends the sandbox unless done is closed in time.
func (sb *Sandbox) closeUnless(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(killTimeout):
		sb.Close()
	}
}

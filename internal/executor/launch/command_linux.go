package launch

import (
	"cmp"
	"context"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/launch/serve"
)

// killTimeout is how long a command has to die before its whole sandbox is ended.
const killTimeout = 5 * time.Second

// Start implements [executor.Sandbox].
func (sb *Sandbox) Start(ctx context.Context, c executor.Command) (executor.Wait, error) {
	var s streams
	theirs, err := s.open(c)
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
		s.close()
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
		s.finish()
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

// streams holds the host's ends of a command's pipes. A command never gets the
// caller's own files, which may be a terminal.
type streams struct {
	input   *os.File
	outputs []*os.File
	copying sync.WaitGroup
}

// open returns the command's standard input, output and error.
func (s *streams) open(c executor.Command) (theirs [3]*os.File, err error) {
	if theirs[0], s.input, err = os.Pipe(); err != nil {
		return theirs, err
	}
	if c.Stdin == nil {
		s.input.Close()
	} else {
		go func() {
			_, _ = io.Copy(s.input, c.Stdin)
			s.input.Close()
		}()
	}
	if theirs[1], err = s.output(cmp.Or(c.Stdout, io.Discard)); err != nil || c.Stderr == nil {
		theirs[2] = theirs[1]
		return theirs, err
	}
	theirs[2], err = s.output(c.Stderr)
	return theirs, err
}

func (s *streams) output(to io.Writer) (*os.File, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.outputs = append(s.outputs, ours)
	s.copying.Go(func() {
		defer ours.Close() // so that the command gets SIGPIPE if the writer fails
		if _, err := io.Copy(to, struct{ io.Reader }{ours}); os.IsTimeout(err) {
			drain(to, ours)
		}
	})
	return theirs, nil
}

// finish copies what the command's processes wrote before they ended. It cannot
// wait for the pipes to close, since they may have been passed to a job.
func (s *streams) finish() {
	for _, file := range s.outputs {
		_ = file.SetReadDeadline(time.Now())
	}
	s.close()
}

func (s *streams) close() {
	s.input.Close()
	s.copying.Wait()
}

// drain copies what a pipe holds now, without waiting for more.
func drain(to io.Writer, pipe *os.File) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		size, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		held := make([]byte, size)
		if n, _ := unix.Read(int(fd), held); n > 0 {
			_, _ = to.Write(held[:n])
		}
	})
}

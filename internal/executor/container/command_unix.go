//go:build unix

package container

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

// checkInterval is how often the container is asked whether it has passed a limit.
// The kernel enforces the limits, so this decides only how soon a command is told.
const checkInterval = 250 * time.Millisecond

// errBrokenPipe stops a command whose output nobody reads. The runtime would not pass SIGPIPE on.
var errBrokenPipe = errors.New("broken pipe")

// A process is a command, and the client of the runtime that carries its streams.
type process struct {
	client  *exec.Cmd
	abandon func() // kills the client
	outputs [2]*os.File
	copying sync.WaitGroup
}

func (sb *sandbox) Start(ctx context.Context, c executor.Command) (executor.Wait, error) {
	p, tag, err := sb.start(ctx, c)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	for i, to := range []io.Writer{c.Stdout, c.Stderr} {
		p.copying.Go(func() {
			defer p.outputs[i].Close()
			if _, err := io.Copy(cmp.Or(to, io.Discard), struct{ io.Reader }{p.outputs[i]}); err != nil {
				stop(errBrokenPipe)
				_, _ = io.Copy(io.Discard, p.outputs[i])
			}
		})
	}
	exited := make(chan struct{})
	ended := make(chan error, 1)
	go func() {
		err := sb.watch(ctx, exited)
		failed := sb.killTagged(tag)
		if errors.Is(err, errBrokenPipe) {
			err = cmp.Or(failed, err)
		}
		ended <- cmp.Or(err, failed)
		select {
		case <-exited:
		case <-time.After(exitTimeout):
			p.abandon()
		}
	}()
	return func() (int, error) {
		defer stop(nil)
		defer p.abandon()
		_ = p.client.Wait()
		close(exited)
		err := <-ended
		p.copying.Wait()
		code := p.client.ProcessState.ExitCode()
		switch {
		case errors.Is(err, errBrokenPipe):
			return 128 + int(syscall.SIGPIPE), nil
		case code < 0:
			return executor.ExitKilled, cmp.Or(err, errors.New("the container's runtime was killed before the command ended"))
		}
		return code, err
	}, nil
}

// watch returns when a command has exited, or with the reason for which it must be stopped.
func (sb *sandbox) watch(ctx context.Context, exited <-chan struct{}) (err error) {
	tick := time.NewTicker(checkInterval)
	defer tick.Stop()
	for err == nil {
		select {
		case <-exited:
			return context.Cause(ctx)
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick.C:
			sb.mu.Lock()
			err = sb.ask("check")
			sb.mu.Unlock()
		}
	}
	return err
}

// killTagged ends a command's processes, with any that belong to no command.
func (sb *sandbox) killTagged(tag int) error {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	delete(sb.running, tag)
	request := []string{"keep"}
	for other := range sb.running {
		request = append(request, strconv.Itoa(other))
	}
	return sb.ask(strings.Join(request, " "))
}

// start returns once the command has its tag, which tells a failure of the
// runtime from an exit code of the command.
func (sb *sandbox) start(ctx context.Context, c executor.Command) (_ *process, tag int, err error) {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	sb.lastTag++
	tag = sb.lastTag
	text, err := launchScript(c, tag, sb.limits)
	if err != nil {
		return nil, 0, err
	}
	script := "command-" + strconv.Itoa(tag)
	if err := os.WriteFile(filepath.Join(sb.private, script), []byte(text), 0o600); err != nil {
		return nil, 0, err
	}
	defer os.Remove(filepath.Join(sb.private, script))

	life, abandon := context.WithCancel(context.WithoutCancel(ctx))
	args := sb.executor.execArgs(sb.name, c.Stdin != nil, sb.executor.sh, path.Join(plan.Private, script))
	p := &process{client: sb.executor.runtime.command(life, args...), abandon: abandon}
	if err := p.start(c.Stdin); err != nil {
		p.release()
		return nil, 0, err
	}
	// Killing the client alone could let the command start later, unwatched.
	timer := time.AfterFunc(patience, func() { sb.Close(); abandon() })
	defer timer.Stop()
	var first [1]byte
	if _, err := io.ReadFull(p.outputs[0], first[:]); err != nil || first[0] != startedMark {
		defer p.release()
		if err == nil { // something else wrote first, so the command may be running
			sb.Close()
		}
		said, _ := io.ReadAll(io.LimitReader(p.outputs[1], 64<<10))
		return nil, 0, failure(said, cmp.Or(p.client.Wait(), errEnded))
	}
	sb.running[tag] = true
	return p, tag, nil
}

// start starts the client. It never gets the caller's own files, which may be a terminal.
func (p *process) start(input io.Reader) error {
	for i, stream := range []*io.Writer{&p.client.Stdout, &p.client.Stderr} {
		ours, theirs, err := os.Pipe()
		if err != nil {
			return err
		}
		defer theirs.Close()
		p.outputs[i], *stream = ours, theirs
	}
	if input == nil {
		return p.client.Start()
	}
	stdin, err := p.client.StdinPipe()
	if err == nil {
		err = p.client.Start()
	}
	if err == nil {
		go func() {
			_, _ = io.Copy(stdin, input)
			stdin.Close()
		}()
	}
	return err
}

func (p *process) release() {
	p.abandon()
	for _, file := range p.outputs {
		file.Close()
	}
}

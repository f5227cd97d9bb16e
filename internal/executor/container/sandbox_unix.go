//go:build unix

package container

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/executor"
)

//go:embed first.sh
var firstScript string

// exitTimeout is how long a container has to end by itself before it is removed by force.
const exitTimeout = 10 * time.Second

var errEnded = errors.New("the container ended before the command did")

// A sandbox is the host's side of one container.
type sandbox struct {
	executor *Executor
	name     string
	private  string
	limits   executor.Limits
	mounted  map[string]fs.FileInfo // by host path

	requests io.WriteCloser // the first process's input
	abandon  func()         // kills the runtime's client
	done     chan struct{}

	// mu is held during a request, and while a process that has no tag yet is starting.
	mu      sync.Mutex
	answers *bufio.Reader
	ended   error // the limit that ended the container, if one did
	lastTag int
	running map[int]bool // by tag
}

// Open implements [executor.Executor].
func (e *Executor) Open(ctx context.Context, layout executor.Layout, limits executor.Limits) (executor.Sandbox, error) {
	sb, err := e.open(ctx, layout, limits)
	if err != nil && strings.Contains(err.Error(), "already in use") {
		// A container outlived the last owner of these mirrors. The failure has removed it.
		sb, err = e.open(ctx, layout, limits)
	}
	if err != nil {
		return nil, fmt.Errorf("starting a container: %w", err)
	}
	return sb, nil
}

// nameFor returns the name of the container of the session with this private directory.
func nameFor(private string) string {
	id := sha256.Sum256([]byte(private))
	return fmt.Sprintf("paddock-%x", id[:10])
}

func (e *Executor) open(ctx context.Context, layout executor.Layout, limits executor.Limits) (*sandbox, error) {
	sb := &sandbox{
		executor: e, name: nameFor(layout.Private), private: layout.Private, limits: limits,
		mounted: map[string]fs.FileInfo{}, done: make(chan struct{}), running: map[int]bool{},
	}
	for _, b := range layout.Binds {
		info, err := os.Lstat(b.Source)
		if err != nil {
			return nil, err
		}
		if info.Mode().Type() == fs.ModeSymlink { // the runtime would follow it on the host
			return nil, fmt.Errorf("%s has become a link, which cannot be mounted: run the command again", b.Target)
		}
		sb.mounted[b.Source] = info
	}
	args, err := e.runArgs(layout.Binds, limits)
	if err != nil {
		return nil, err
	}

	life, abandon := context.WithCancel(context.WithoutCancel(ctx))
	sb.abandon = abandon
	var said bytes.Buffer
	client := e.runtime.command(life, append(args, "--interactive", "--name="+sb.name, e.id, "-c", firstScript)...)
	client.Stderr = &said
	answers, err := client.StdoutPipe()
	if err == nil {
		sb.requests, err = client.StdinPipe()
	}
	if err == nil {
		err = client.Start()
	}
	if err != nil {
		abandon()
		return nil, err
	}
	sb.answers = bufio.NewReader(answers)
	go func() {
		defer close(sb.done)
		defer abandon()
		if client.Wait() != nil { // the container may have outlived the client
			_, _ = e.runtime.output(context.WithoutCancel(ctx), "rm", "--force", "--volumes", sb.name)
		}
	}()
	defer context.AfterFunc(ctx, sb.Close)()
	if err := sb.awaitAnswer(); err != nil {
		return nil, cmp.Or(context.Cause(ctx), failure(said.Bytes(), err))
	}
	return sb, nil
}

// ask sends a request to the first process, as first.sh describes. The caller must hold mu.
func (sb *sandbox) ask(request string) error {
	_, _ = io.WriteString(sb.requests, request+"\n") // if the process is gone, no answer comes
	return sb.awaitAnswer()
}

// awaitAnswer closes the sandbox and returns an error unless all is well.
func (sb *sandbox) awaitAnswer() error {
	defer time.AfterFunc(patience, sb.Close).Stop()
	answer, _ := sb.answers.ReadString('\n')
	switch answer {
	case "ok\n":
		return nil
	case "processes\n":
		sb.ended = sb.limits.Check(executor.Limits{Processes: sb.limits.Processes + 1})
	case "memory\n":
		sb.ended = sb.limits.Check(executor.Limits{Memory: sb.limits.Memory + 1})
	}
	sb.Close()
	return cmp.Or(sb.ended, errEnded)
}

// Stale implements [executor.Perishable].
func (sb *sandbox) Stale() bool {
	for source, mounted := range sb.mounted {
		if now, err := os.Lstat(source); err != nil || !os.SameFile(now, mounted) {
			return true
		}
	}
	return false
}

func (sb *sandbox) Done() <-chan struct{} { return sb.done }

func (sb *sandbox) Close() {
	sb.requests.Close()
	defer time.AfterFunc(exitTimeout, sb.abandon).Stop()
	<-sb.done
}

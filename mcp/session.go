package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxStderr = 2000
	// exitWait is how long a server has to exit after its input closes, and again after SIGTERM.
	exitWait = 2 * time.Second
)

var errClosed = errors.New("the client is closed")

// A session is one connection to a server and, for a stdio server, its process.
type session struct {
	*sdk.ClientSession
	cmd     *exec.Cmd
	process *process // of cmd
	stderr  tailBuffer
	lost    atomic.Bool
	once    sync.Once
}

// session returns the current session, and reconnects first if that session was lost.
func (c *Client) session(ctx context.Context) (*session, error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if c.ctx.Err() != nil {
		return nil, errClosed
	}
	if c.current != nil && !c.current.lost.Load() {
		return c.current, nil
	}
	if c.current != nil {
		c.closing.Go(c.current.close) // close waits for calls in progress
	}
	var err error
	c.current, err = dial(ctx, c.server, c.tokens, func() { c.changes.Add(1) })
	if err == nil {
		c.changes.Add(1) // a server that has restarted may have other tools
	}
	return c.current, err
}

func dial(ctx context.Context, server Server, tokens *tokenStore, toolsChanged func()) (*session, error) {
	s := &session{}
	var transport sdk.Transport
	var failure firstFailure
	var err error
	if server.Command != "" {
		s.cmd = exec.Command(server.Command, server.Args...)
		s.cmd.Dir, s.cmd.Env, s.cmd.Stderr, s.cmd.WaitDelay = server.Dir, environment(server.Env), &s.stderr, exitWait/2
		setProcessGroup(s.cmd)
		if transport, s.process, err = startProcess(s.cmd, &s.stderr); err != nil {
			return nil, fmt.Errorf("could not start: %w", err)
		}
	} else {
		transport = httpTransport(server, tokens, &failure)
	}
	// With no capabilities declared, a server cannot request roots, sampling or user input.
	client := sdk.NewClient(&sdk.Implementation{Name: "paddock", Version: "1"}, &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { toolsChanged() },
	})
	if s.ClientSession, err = client.Connect(ctx, transport, nil); err != nil {
		if first := failure.err.Load(); first != nil {
			err = *first
		}
		s.close()
		return nil, fmt.Errorf("could not connect: %w%s", err, s.stderrTail())
	}
	go func() {
		_ = s.Wait() // calls report why it ended
		s.close()
	}()
	return s, nil
}

// changesTools reports whether the server says that its list of tools can change.
func (s *session) changesTools() bool {
	capabilities := s.InitializeResult().Capabilities
	return capabilities != nil && capabilities.Tools != nil && capabilities.Tools.ListChanged
}

func (s *session) close() {
	s.once.Do(func() {
		s.lost.Store(true)
		if s.ClientSession != nil {
			_ = s.Close() // the error is of no use to the caller
		}
		if s.process != nil {
			_ = s.process.Close() // it always returns nil
		}
	})
}

// killIfStuck kills the server's process if a request is still blocked shortly
// after ctx is done, because a write to a full pipe ignores its context. The
// caller must call the returned function when the request returns.
func (s *session) killIfStuck(ctx context.Context) (returned func()) {
	if s.cmd == nil {
		return func() {}
	}
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-done:
		case <-time.After(exitWait / 2):
			s.lost.Store(true)
			killProcessGroup(s.cmd)
		}
	})
	return func() { stop(); close(done) }
}

func (s *session) stderrTail() string {
	if text := strings.TrimSpace(s.stderr.String()); text != "" {
		return "; its last output was:\n" + text
	}
	return ""
}

// environment returns the few variables that a program needs to find its files, followed by extra.
func environment(extra map[string]string) []string {
	env := []string{} // nil would inherit everything
	for _, name := range []string{
		"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LC_ALL", "TZ", "TMPDIR",
		"APPDATA", "LOCALAPPDATA", "USERPROFILE", "USERNAME", "HOMEDRIVE", "HOMEPATH", "TEMP",
		"SYSTEMROOT", "SYSTEMDRIVE", "PROGRAMFILES", "PATHEXT", "COMSPEC",
	} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range extra {
		env = append(env, name+"="+value)
	}
	return env
}

// A tailBuffer keeps the last maxStderr bytes written to it.
type tailBuffer struct {
	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *tailBuffer) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.cut = t.cut || len(t.data) > maxStderr
	t.data = t.data[max(len(t.data)-maxStderr, 0):]
	return len(p), nil
}

// String leaves out a word that was cut, since masking would not recognise the rest of a secret.
func (t *tailBuffer) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.ToValidUTF8(string(t.data), "")
	if t.cut {
		text = strings.TrimLeftFunc(text, func(r rune) bool { return !unicode.IsSpace(r) })
	}
	return text
}

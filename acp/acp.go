// Package acp serves an agent over the Agent Client Protocol, which editors use to
// talk to coding agents. The editor starts your program, which calls [Serve]:
//
//	err := acp.Serve(ctx, agent, os.Stdin, os.Stdout, acp.Options{User: name})
//
// Nothing else may then write to standard output.
//
// An ACP session is a thread with the same id. The editor displays runs and asks
// for approvals, and can choose a [paddock.Mode], but files and tools come
// only from the agent's configuration. A session's working folder is therefore
// only checked against the disk mounts, and MCP servers that the editor names are
// not connected.
package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
)

// Options configures [Serve].
type Options struct {
	// User is the name that the audit log records as the reviewer.
	User string
	// Version is the program's version, which the editor may show.
	Version string
	// Mode is the mode in which a new session begins. The editor can change it.
	Mode paddock.Mode
}

// drainDelay is how long Serve waits after its input ends, so that the last
// requests can still be answered.
const drainDelay = 100 * time.Millisecond

// Serve speaks version 1 of the protocol with one editor, until in reaches EOF or
// ctx is cancelled. It then stops the runs that it started, waits for them, and
// returns nil. It returns an error if reading fails or a message is over 10 MiB.
//
// Serve closes neither stream. After ctx is cancelled, a read of in may still be in progress.
//
// The editor has access to all of the agent's threads.
func Serve(ctx context.Context, agent *paddock.Agent, in io.Reader, out io.Writer, opts Options) error {
	if _, err := paddock.ParseMode(string(opts.Mode)); err != nil {
		return err
	}
	s := &server{agent: agent, opts: opts, mounts: agent.Info().Mounts, sessions: map[sdk.SessionId]*session{}}
	input := &eofReader{Reader: in}
	s.mu.Lock() // requests arrive before the constructor returns
	s.conn = sdk.NewAgentSideConnection(s, out, input)
	s.mu.Unlock()
	defer s.close()

	select {
	case <-ctx.Done():
		return nil
	case <-s.conn.Done():
	}
	if !input.ended.Load() {
		return errors.New("reading from the editor failed, or a message was over the limit of 10 MiB")
	}
	time.Sleep(drainDelay)
	return nil
}

// An eofReader records whether its input reached EOF. The SDK's connection does
// not distinguish EOF from a failure.
type eofReader struct {
	io.Reader
	ended atomic.Bool
}

func (r *eofReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.ended.Store(errors.Is(err, io.EOF))
	return n, err
}

// The protocol's error codes.
const (
	codeInvalid  = -32602
	codeInternal = -32603
	codeNotFound = -32002
)

// requestError returns a protocol error with the cause in its message, because
// editors show only the message.
func requestError(code int, format string, args ...any) error {
	return sdk.NewRequestError(code, fmt.Sprintf(format, args...), nil)
}

func protocolError(err error) error {
	if own, ok := errors.AsType[*sdk.RequestError](err); ok {
		return own
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, paddock.ErrNotFound):
		return requestError(codeNotFound, "%v", err)
	case errors.Is(err, paddock.ErrInvalid):
		return requestError(codeInvalid, "%v", err)
	}
	return requestError(codeInternal, "%v", err)
}

// A server answers an editor's requests.
type server struct {
	agent  *paddock.Agent
	opts   Options
	mounts mounts

	mu       sync.Mutex
	conn     *sdk.AgentSideConnection
	sessions map[sdk.SessionId]*session // nil once closed
}

func (s *server) close() {
	s.mu.Lock()
	sessions := s.sessions
	s.sessions = nil
	s.mu.Unlock()
	var stopping sync.WaitGroup
	for _, session := range sessions {
		stopping.Go(session.close)
	}
	stopping.Wait()
}

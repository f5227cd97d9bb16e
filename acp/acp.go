// Package acp puts an agent behind the Agent Client Protocol, by which editors
// talk to coding agents. The editor starts your program, which calls [Serve]:
//
//	err := acp.Serve(ctx, agent, os.Stdin, os.Stdout, acp.Options{User: name})
//
// Nothing else may then write to standard output.
//
// A session of the protocol is a thread, under the same id. The editor shows
// runs and asks for approvals, and changes nothing of what the agent may do:
// files and tools come from the agent's configuration alone. So a session's
// working folder is only checked against the disk mounts, and MCP servers that
// the editor names are not connected.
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

// Options hold what [Serve] cannot learn from the agent.
type Options struct {
	// User is the person at the editor, whom the audit log names as the reviewer.
	User string
	// Version is the program's, which the editor may show.
	Version string
}

// lastAnswers is the time left for answers to requests that came just before the input's end.
const lastAnswers = 100 * time.Millisecond

// Serve speaks version 1 of the protocol with one editor, until in ends or ctx
// is cancelled. It then stops the runs that it started and waits for them.
// Either end gives nil; input that fails, or a message over 10 MiB, is an error.
// It closes neither stream, and after a cancellation a read of in may still wait.
//
// Whoever is at the other end can reach all of the agent's threads.
func Serve(ctx context.Context, agent *paddock.Agent, in io.Reader, out io.Writer, opts Options) error {
	s := &server{agent: agent, opts: opts, mounts: agent.Info().Mounts, sessions: map[sdk.SessionId]*session{}}
	input := &endingReader{Reader: in}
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
		return errors.New("the editor's input broke off, or held a message over the limit of 10 MiB")
	}
	time.Sleep(lastAnswers)
	return nil
}

// An endingReader notes a clean end of input, which the connection does not tell from a failure.
type endingReader struct {
	io.Reader
	ended atomic.Bool
}

func (r *endingReader) Read(p []byte) (int, error) {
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

// refusal returns an error whose cause is in its message, which is all that editors show.
func refusal(code int, format string, args ...any) error {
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
		return refusal(codeNotFound, "%v", err)
	case errors.Is(err, paddock.ErrInvalid):
		return refusal(codeInvalid, "%v", err)
	}
	return refusal(codeInternal, "%v", err)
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

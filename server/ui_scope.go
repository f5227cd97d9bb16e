package server

import (
	"cmp"
	"net/http"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/server/internal/wire"
)

// A scope holds the thread, agent and files that a web UI call refers to. Every UI route
// gets them through a scope, which exists only once the user's access has been checked.
type scope struct {
	*call
	// row is zero if the call names no thread.
	row   storage.Thread
	agent *paddock.Agent
	// files is set by withFiles, and not by withThread.
	files *paddock.Workspace
}

func (c *call) param(name string) string { return c.r.URL.Query().Get(name) }

// namedAgent returns the agent that a call names, or else the first.
func (s *Server) namedAgent(c *call) (*paddock.Agent, error) {
	name := cmp.Or(c.param("agent"), s.cfg.Agents[0].Info().Name)
	if s.agents[name] == nil {
		return nil, errorOf(http.StatusNotFound, "there is no agent %.60q", name)
	}
	return s.agents[name], nil
}

// threadScope returns the scope of the call's thread. The agent comes from the thread, so
// that a caller cannot pick an agent with looser rules.
func (s *Server) threadScope(c *call, want access) (in scope, err error) {
	in.call = c
	if in.row, err = s.threadFor(c.ctx, c.user, c.param("thread"), want); err == nil {
		in.agent, err = s.agentOf(c.ctx, in.row)
	}
	return in, err
}

// withThread serves a route that needs a thread.
func (s *Server) withThread(want access, serve func(scope) error) handler {
	return func(c *call) error {
		in, err := s.threadScope(c, want)
		if err != nil {
			return err
		}
		return serve(in)
	}
}

// withFiles serves a route that reads a thread's files. Without a thread, the route sees
// the files that a new thread would have.
func (s *Server) withFiles(serve func(scope) error) handler {
	return func(c *call) (err error) {
		in := scope{call: c}
		if c.param("thread") == "" {
			in.agent, err = s.namedAgent(c)
		} else {
			in, err = s.threadScope(c, toView)
		}
		if err != nil {
			return err
		}
		if in.files, err = in.agent.Workspace(c.ctx, in.row.ID, c.user.Name); err != nil {
			return err
		}
		defer in.files.Close()
		in.files.ShowTo(c.user.actor(), c.user.Groups)
		return serve(in)
	}
}

// replyPart sends one page of a list, and whether more pages follow.
func replyPart[T any](c *call, items []T, more bool) error {
	return c.reply(wire.Object{"items": wire.List(items), "more": more})
}

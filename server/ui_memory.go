package server

import (
	"strconv"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/server/internal/wire"
)

const versionsPerPage = 10

// withAgent serves a route that needs only an agent: the thread's, if the call names one.
func (s *Server) withAgent(want access, serve func(scope) error) handler {
	return func(c *call) (err error) {
		if c.param("thread") != "" {
			return s.withThread(want, serve)(c)
		}
		in := scope{call: c}
		if in.agent, err = s.namedAgent(c); err != nil {
			return err
		}
		return serve(in)
	}
}

type versionWithDiff struct {
	paddock.MemoryVersion
	Diff string `json:"diff"`
}

// listMemoryVersions sends a page of a memory file's history. It is always the caller's
// file: a reviewer may see a thread, but not the history of its owner's private memory.
func listMemoryVersions(in scope) error {
	path, err := in.path()
	if err != nil {
		return err
	}
	files, err := in.agent.Workspace(in.ctx, "", in.user.Name)
	if err != nil {
		return err
	}
	defer files.Close()
	var page []versionWithDiff
	before, _ := strconv.ParseInt(in.param("before"), 10, 64) // anything else is the start
	for version, err := range in.agent.MemoryLog(in.ctx, path, in.user.Name, before) {
		if err != nil {
			return err
		}
		if len(page) == versionsPerPage {
			return replyPart(in.call, page, true)
		}
		diff, err := files.Diff(in.ctx, version.Change)
		if err != nil {
			return err
		}
		page = append(page, versionWithDiff{version, diff})
	}
	return replyPart(in.call, page, false)
}

func restoreMemory(in scope) error {
	path, err := in.path()
	if err != nil {
		return err
	}
	version, err := strconv.ParseInt(in.param("version"), 10, 64)
	if err != nil {
		return wire.Invalid(`"version" must be the number of one of the file's versions`)
	}
	changed, err := in.agent.RestoreMemory(in.ctx, path, in.user.Name, version)
	if err != nil {
		return err
	}
	return in.reply(wire.Object{"changed": changed})
}

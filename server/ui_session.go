package server

import (
	"cmp"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/server/internal/wire"
)

// uiSession says who the user is, and describes the agents.
func (s *Server) uiSession(c *call) error {
	var agents []wire.Object
	for _, agent := range s.cfg.Agents {
		info := agent.Info()
		intro := s.cfg.Intros[info.Name]
		agents = append(agents, wire.Object{
			"name": info.Name, "description": intro.Description, "prompts": wire.List(intro.Prompts),
			"model": info.Model.Name, "context_window": info.Model.ContextWindow,
			"mounts": wire.List(info.Mounts), "rules": describeRules(info.Permissions), "layers": describeLayers(info.Layers), "interrupt_on": wire.List(info.InterruptOn),
			"memory": wire.List(info.Memory), "skills": wire.List(info.Skills), "warnings": wire.List(info.Warnings),
		})
	}
	return c.reply(wire.Object{"user": c.user.Name, "display_name": c.user.DisplayName, "whole_audit": s.guard.singleUser(), "agents": agents})
}

// A threadSummary is a thread as the web UI lists it.
type threadSummary struct {
	ID      string               `json:"thread_id"`
	Owner   string               `json:"owner"`
	Agent   string               `json:"agent"`
	Title   string               `json:"title"`
	Status  paddock.ThreadStatus `json:"status"`
	Updated time.Time            `json:"updated_at"`
}

func summaryOf(row storage.Thread) threadSummary {
	// Clients rename a thread through its metadata.
	renamed, _ := row.Metadata["title"].(string)
	return threadSummary{row.ID, row.Owner, row.Agent, cmp.Or(renamed, row.Title), paddock.ThreadStatus(row.Status), row.Updated}
}

const threadsPerPage = 100

func (s *Server) uiThreads(c *call) error {
	page, err := c.listing()
	if err != nil {
		return err
	}
	search := threadSearch{Title: c.param("title"), Status: paddock.ThreadStatus(c.param("status"))}
	var lines []threadSummary
	for row, err := range s.findThreads(c.ctx, c.user, search, page.Offset, threadsPerPage+1) {
		if err != nil {
			return err
		}
		if len(lines) == threadsPerPage {
			return replyPart(c, lines, true)
		}
		lines = append(lines, summaryOf(row))
	}
	return replyPart(c, lines, false)
}

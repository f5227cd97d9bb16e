package server

import (
	"cmp"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/server/internal/wire"
)

// A session says who the user is, and describes the agents.
type session struct {
	User        string `json:"user"`
	DisplayName string `json:"display_name"`
	// WholeAudit reports whether the user may export the whole audit log.
	WholeAudit bool           `json:"whole_audit"`
	Agents     []agentSummary `json:"agents"`
	// MaxUpload is the size of the largest file that can be saved, in bytes.
	MaxUpload int64 `json:"max_upload"`
}

type agentSummary struct {
	Name          string              `json:"name"`
	Description   string              `json:"description"`
	Prompts       []string            `json:"prompts"`
	Model         string              `json:"model"`
	ContextWindow int                 `json:"context_window"`
	Mounts        []paddock.MountInfo `json:"mounts"`
	Memory        []string            `json:"memory"`
	Skills        []string            `json:"skills"`
	Warnings      []string            `json:"warnings"`
	agentRules
}

func (s *Server) uiSession(c *call) error {
	reply := session{User: c.user.Name, DisplayName: c.user.DisplayName, WholeAudit: s.guard.singleUser(), MaxUpload: c.limits.Body}
	for _, agent := range s.cfg.Agents {
		info := agent.Info()
		intro := s.cfg.Intros[info.Name]
		reply.Agents = append(reply.Agents, agentSummary{
			Name: info.Name, Description: intro.Description, Prompts: wire.List(intro.Prompts),
			Model: info.Model.Name, ContextWindow: info.Model.ContextWindow, Mounts: wire.List(info.Mounts),
			Memory: wire.List(info.Memory), Skills: wire.List(info.Skills), Warnings: wire.List(info.Warnings),
			agentRules: rulesOf(info),
		})
	}
	return c.reply(reply)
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

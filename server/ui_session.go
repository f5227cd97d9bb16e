package server

import (
	"github.com/paddock/paddock"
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
	// Sandbox is the tier that confines commands, or empty if there is no shell.
	Sandbox string `json:"sandbox"`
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
			Memory: wire.List(info.Memory), Skills: wire.List(info.Skills), Warnings: wire.List(info.Warnings), Sandbox: info.Sandbox,
			agentRules: rulesOf(info),
		})
	}
	return c.reply(reply)
}

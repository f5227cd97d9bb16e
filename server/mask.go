package server

import (
	"encoding/json"

	"github.com/paddock/paddock"
)

// maskRequest masks the secret values in a request that was stored for an agent. If
// it cannot learn the agent's values, it returns an empty object.
func (s *Server) maskRequest(c *call, agent string, request json.RawMessage) json.RawMessage {
	files, known := c.secrets[agent]
	if !known && s.agents[agent] != nil {
		var err error
		if files, err = s.agents[agent].Workspace(c.ctx, "", c.user.Name); err == nil {
			err = files.Close()
		}
		if err != nil {
			s.cfg.Logger.Warn("finding the values to mask failed", "agent", agent, "error", err)
		}
		if c.secrets == nil {
			c.secrets = map[string]*paddock.Workspace{}
		}
		c.secrets[agent] = files
	}
	if files == nil {
		return json.RawMessage("{}")
	}
	return files.MaskJSON(request)
}

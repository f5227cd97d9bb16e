package server

import (
	"maps"
	"slices"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server/internal/wire"
)

// agentRules is the part of an agent's summary that the Rules view shows.
type agentRules struct {
	restrictions
	Layers []ruleLayer `json:"layers"`
}

type ruleLayer struct {
	Name string `json:"name"`
	restrictions
}

type restrictions struct {
	Rules       []ruleLine `json:"rules"`
	InterruptOn []string   `json:"interrupt_on"`
}

type ruleLine struct {
	Ops         policy.Op         `json:"operations"`
	Paths       []string          `json:"paths"`
	Mode        policy.Mode       `json:"mode"`
	Approvers   *policy.Approvers `json:"approvers"`
	AcceptEdits bool              `json:"accept_edits,omitempty"`
}

func rulesOf(info paddock.Info) agentRules {
	described := agentRules{describeRules(info.Permissions, info.InterruptOn), []ruleLayer{}}
	for _, layer := range info.Layers {
		described.Layers = append(described.Layers, ruleLayer{layer.Name, describeRules(layer.Permissions, slices.Sorted(maps.Keys(layer.InterruptOn)))})
	}
	return described
}

func describeRules(rules []policy.Rule, interruptOn []string) restrictions {
	described := restrictions{[]ruleLine{}, wire.List(interruptOn)}
	for _, rule := range rules {
		described.Rules = append(described.Rules, ruleLine{rule.Ops, rule.Paths, rule.Mode, rule.Approvers, rule.AcceptEdits})
	}
	return described
}

func (s *Server) checkRules(c *call) error {
	agent, err := s.namedAgent(c)
	if err != nil {
		return err
	}
	findings, err := agent.Check(c.ctx)
	if err != nil {
		return err
	}
	return c.reply(wire.List(findings))
}

func explainPath(in scope) error {
	path, err := in.path()
	if err != nil {
		return err
	}
	var verdicts []review.Explanation
	for _, op := range []policy.Op{policy.Read, policy.Write} {
		verdict, err := review.Explain(in.ctx, in.files, op, path)
		if err != nil {
			return err
		}
		verdict.Op = op
		verdicts = append(verdicts, verdict)
	}
	return in.reply(verdicts)
}

func revokeGrant(in scope) error {
	return in.done(in.agent.Revoke(in.ctx, in.row.ID, in.param("grant"), in.user.actor()))
}

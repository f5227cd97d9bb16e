package server

import (
	"maps"
	"slices"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server/internal/wire"
)

// agentRules is the part of an agent's summary that the Rules view shows.
type agentRules struct {
	restrictions
	Layers        []ruleLayer `json:"layers"`
	SubagentRules []ruleLayer `json:"subagent_rules"`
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
	return agentRules{describeRules(info.Permissions, info.InterruptOn), describeLayers(info.Layers), describeLayers(info.SubagentRules)}
}

func describeLayers(layers []paddock.Layer) []ruleLayer {
	described := []ruleLayer{}
	for _, layer := range layers {
		described = append(described, ruleLayer{layer.Name, describeRules(layer.Permissions, slices.Sorted(maps.Keys(layer.InterruptOn)))})
	}
	return described
}

func describeRules(list []policy.Rule, interruptOn []string) restrictions {
	described := restrictions{[]ruleLine{}, wire.List(interruptOn)}
	for _, rule := range list {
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
	path, err := rules.Clean(in.param("path")) // as a tool would read it
	if err != nil {
		return wire.Invalid("%v", err)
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

// listGrants sends a thread's grants. A snapshot has them too, but none is sent during a run.
func (s *Server) listGrants(in scope) error {
	thread, _, err := s.snapshot(in.ctx, in.row, 0)
	if err != nil {
		return err
	}
	return in.reply(wire.List(thread.Grants))
}

package server

import (
	"maps"
	"slices"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server/internal/wire"
)

func describeRules(rules []policy.Rule) []wire.Object {
	described := []wire.Object{}
	for _, rule := range rules {
		described = append(described, wire.Object{"operations": rule.Ops, "paths": rule.Paths, "mode": rule.Mode, "approvers": rule.Approvers})
	}
	return described
}

func describeLayers(layers []paddock.Layer) []wire.Object {
	described := []wire.Object{}
	for _, layer := range layers {
		described = append(described, wire.Object{
			"name": layer.Name, "rules": describeRules(layer.Permissions), "interrupt_on": wire.List(slices.Sorted(maps.Keys(layer.InterruptOn))),
		})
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

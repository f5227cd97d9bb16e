package server

import "github.com/paddock/paddock/server/internal/wire"

// getGraph describes the agent's loop as a graph, with the node names that its events use.
func (s *Server) getGraph(c *call) error {
	if _, err := s.assistantInPath(c, toView); err != nil {
		return err
	}
	const start, end = "__start__", "__end__"
	var nodes []wire.Object
	for _, id := range []string{start, wire.NodeModel, wire.NodeReview, wire.NodeTools, end} {
		nodes = append(nodes, wire.Object{"id": id, "type": "runnable", "data": wire.Object{"name": id}})
	}
	edge := func(source, target string, conditional bool) wire.Object {
		return wire.Object{"source": source, "target": target, "conditional": conditional}
	}
	return c.reply(wire.Object{"nodes": nodes, "edges": []wire.Object{
		edge(start, wire.NodeModel, false), edge(wire.NodeModel, wire.NodeReview, false),
		edge(wire.NodeReview, wire.NodeTools, true), edge(wire.NodeReview, end, true), edge(wire.NodeTools, wire.NodeModel, false),
	}})
}

func (s *Server) getSchemas(c *call) error {
	assistant, err := s.assistantInPath(c, toView)
	if err != nil {
		return err
	}
	object := func(properties wire.Object) wire.Object {
		return wire.Object{"type": "object", "properties": properties}
	}
	list := wire.Object{"type": "array", "items": wire.Object{"type": "object"}}
	input := object(wire.Object{"messages": list, "files": wire.Object{"type": "object"}, "todos": list})
	state := object(wire.Object{
		"messages": list, "files": wire.Object{"type": "object"}, "todos": list,
		"memory_contents": wire.Object{"type": "object"}, "skills_metadata": list,
	})
	return c.reply(wire.Object{
		"graph_id": assistant.Graph, "input_schema": input, "output_schema": state, "state_schema": state,
		"config_schema": object(wire.Object{}), "context_schema": object(wire.Object{}),
	})
}

// getSubgraphs always returns none: a subagent is started by a tool, and is not a node of the graph.
func (s *Server) getSubgraphs(c *call) error {
	if _, err := s.assistantInPath(c, toView); err != nil {
		return err
	}
	return c.reply(wire.Object{})
}

// Package paddock runs AI agents that work with files and commands, under rules
// that you set. The same rules apply to every tool, shell command and subagent.
// An action that needs approval waits for a person, and an audit log records
// what happened and which rule allowed it.
//
// [New] creates an [Agent] from a [Config]. [Agent.Start] begins a [Run] on a
// thread, which is a conversation together with its files. A run that needs
// approval ends with an [Interrupt], and the paused thread holds no goroutine or
// lock. Pass the reviewer's decisions to [Agent.Resume] at any later time, in
// any process that shares the store.
//
// The parts of a Config come from other packages: models from llm/anthropic,
// llm/openai and llm/script; tools from tool and mcp; rules from policy; files
// from backend; the shell from sandbox; and databases from store. Package
// config builds a Config from a paddock.yaml file, and package server serves
// agents over HTTP.
package paddock

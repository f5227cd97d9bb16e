// Package paddock runs an agent whose boundaries hold: one set of rules binds
// every route to a file, what needs a person waits for one, and an audit log
// says what happened and why.
//
// [New] makes an [Agent] from a [Config]. [Agent.Start] begins a [Run] on a
// thread, which is a conversation with its files. A run that needs approval
// ends with an [Interrupt] and holds nothing while it waits: [Agent.Resume]
// takes the answer at any later time, in any process that shares the store.
//
// The parts of a Config come from other packages: models from llm/anthropic,
// llm/openai and llm/script; tools from tool and mcp; rules from policy; files
// from backend; the shell from sandbox; and databases from store. Package
// config builds one from a paddock.yaml, and package server puts agents behind
// HTTP.
package paddock

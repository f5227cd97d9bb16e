// Package server puts agents behind HTTP, in the protocol of the LangGraph
// server, so that its clients and front ends work unchanged. It also serves
// Paddock's own page at the root.
//
// [New] returns a [Server], which is an [net/http.Handler] and works through a
// queue of runs until [Server.Shutdown]. The queue lives in the agents' store,
// so runs outlast the process, and servers that share a database act as one.
//
// Without [Config.Keys] or [Config.Authenticate], a server answers only
// programs and its own page on the same machine. With them, each user has
// threads, crons, assistants and store items that no other can reach, except
// that a reviewer (see [User]) may read and answer paused threads.
//
// The routes, and what is not served, are listed in docs/server.md.
package server

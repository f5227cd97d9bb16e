// Package server serves agents over HTTP. It speaks the protocol of the LangGraph
// server, so LangGraph's clients and front ends work unchanged. It also serves
// Paddock's web UI at the root.
//
// [New] returns a [Server], which is an [net/http.Handler] and works through a
// queue of runs until [Server.Shutdown]. The queue lives in the agents' store,
// so runs survive a restart, and servers that share a database act as one.
//
// Without [Config.Keys] or [Config.Authenticate], a server answers only
// programs and its web UI on the same machine. With either, each user's threads,
// crons, assistants and store items are private, except that a reviewer (see
// [User]) may read and answer paused threads.
//
// The routes, and what is not served, are listed in docs/reference/http-api.md.
package server

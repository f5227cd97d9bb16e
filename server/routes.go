package server

import (
	"net/http"

	"github.com/paddock/paddock/server/internal/wire"
)

// routes maps the protocol's patterns to their handlers. All need a user.
func (s *Server) routes() map[string]handler {
	return map[string]handler{
		"POST /assistants":                           s.createAssistant,
		"POST /assistants/search":                    s.searchAssistants,
		"POST /assistants/count":                     s.countAssistants,
		"GET /assistants/{assistant}":                s.getAssistant,
		"PATCH /assistants/{assistant}":              s.patchAssistant,
		"DELETE /assistants/{assistant}":             s.deleteAssistant,
		"POST /assistants/{assistant}/versions":      s.listVersions,
		"POST /assistants/{assistant}/latest":        s.setVersion,
		"GET /assistants/{assistant}/graph":          s.getGraph,
		"GET /assistants/{assistant}/schemas":        s.getSchemas,
		"GET /assistants/{assistant}/subgraphs":      s.getSubgraphs,
		"GET /assistants/{assistant}/subgraphs/{ns}": s.getSubgraphs,

		"POST /threads":                            s.createThread,
		"POST /threads/search":                     s.searchThreads,
		"POST /threads/count":                      s.countThreads,
		"POST /threads/prune":                      s.pruneThreads,
		"GET /threads/{thread}":                    s.getThread,
		"PATCH /threads/{thread}":                  s.patchThread,
		"DELETE /threads/{thread}":                 s.deleteThread,
		"POST /threads/{thread}/copy":              s.copyThread,
		"GET /threads/{thread}/state":              s.getState,
		"GET /threads/{thread}/state/{checkpoint}": s.getState,
		"POST /threads/{thread}/state/checkpoint":  s.getState,
		"POST /threads/{thread}/state":             s.updateState,
		"GET /threads/{thread}/history":            s.getHistory,
		"POST /threads/{thread}/history":           s.getHistory,
		"GET /threads/{thread}/stream":             s.limitStreams(s.streamThread),
		"POST /threads/{thread}/commands":          s.runCommand,
		"POST /threads/{thread}/stream/events":     s.limitStreams(s.streamEvents),

		"POST /threads/{thread}/runs":              s.createRun,
		"POST /threads/{thread}/runs/stream":       s.limitStreams(s.streamNewRun),
		"POST /threads/{thread}/runs/wait":         s.limitStreams(s.waitForNewRun),
		"GET /threads/{thread}/runs":               s.listRuns,
		"GET /threads/{thread}/runs/{run}":         s.getRun,
		"DELETE /threads/{thread}/runs/{run}":      s.deleteRun,
		"GET /threads/{thread}/runs/{run}/stream":  s.limitStreams(s.joinStream),
		"GET /threads/{thread}/runs/{run}/join":    s.limitStreams(s.joinRun),
		"POST /threads/{thread}/runs/{run}/cancel": s.cancelRun,
		"POST /runs":             s.createRun,
		"POST /runs/stream":      s.limitStreams(s.streamNewRun),
		"POST /runs/wait":        s.limitStreams(s.waitForNewRun),
		"POST /runs/batch":       s.createRuns,
		"POST /runs/cancel":      s.cancelRuns,
		"GET /runs/{run}/stream": s.limitStreams(s.joinStream),

		"POST /threads/{thread}/runs/crons": s.createCron,
		"POST /runs/crons":                  s.createCron,
		"POST /runs/crons/search":           s.searchCrons,
		"POST /runs/crons/count":            s.countCrons,
		"PATCH /runs/crons/{cron}":          s.patchCron,
		"DELETE /runs/crons/{cron}":         s.deleteCron,

		"PUT /store/items":         s.putItem,
		"GET /store/items":         s.getItem,
		"DELETE /store/items":      s.deleteItem,
		"POST /store/items/search": s.searchItems,
		"POST /store/namespaces":   s.listNamespaces,
	}
}

func (s *Server) route() {
	for pattern, serve := range s.routes() {
		s.handle(pattern, serve)
	}
	s.mux.HandleFunc("GET /info", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, wire.Object{
			"version": "paddock", "flags": wire.Object{"assistants": true, "crons": true, "langsmith": false},
			"host": wire.Object{"kind": "self-hosted"},
		})
	})
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" {
			s.fail(w, r, errorOf(http.StatusNotFound, "Paddock does not serve WebSockets: use the client's default transport, server-sent events"))
			return
		}
		s.fail(w, r, errorOf(http.StatusNotFound, "Paddock does not serve %s %.200s: docs/reference/http-api.md lists the routes", r.Method, r.URL.Path))
	})
}

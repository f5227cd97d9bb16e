package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/wire"
)

// probeTimeout is how long readiness and metrics wait for the database.
const probeTimeout = 2 * time.Second

// routeOps adds the health and metrics routes. Health probes need no key.
func (s *Server) routeOps() {
	s.mux.HandleFunc("GET /ok", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, wire.Object{"ok": true})
	})
	s.mux.HandleFunc("GET /ready", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if err := s.ready(r.Context()); err != nil {
			writeJSON(w, http.StatusServiceUnavailable, wire.Object{"ok": false, "detail": err.Error()})
			return
		}
		writeJSON(w, http.StatusOK, wire.Object{"ok": true})
	})
	s.handle("GET /metrics", func(c *call) error {
		s.metrics.handler.ServeHTTP(c.w, c.r)
		return nil
	})
}

// ready returns an error if the server should get no requests. The error is shown to
// unauthenticated callers, so it has no details.
func (s *Server) ready(ctx context.Context) error {
	if s.queue.Stopping() {
		return queue.ErrStopping
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if _, err := sqlstore.UpToDate(ctx, s.db.SQL(), s.db.Dialect()); errors.Is(err, sqlstore.ErrNewer) {
		return sqlstore.ErrNewer
	} else if err != nil {
		return errors.New("the database does not answer: the server's log has the details")
	}
	return nil
}

// cleanupTask returns the periodic task that applies [Config.Retention] and deletes
// unreferenced blobs.
func (s *Server) cleanupTask() sqlstore.PeriodicTask {
	retention := s.cfg.Retention
	task := sqlstore.PeriodicTask{Every: time.Hour, Do: func(ctx context.Context) (err error) {
		var deleted int
		if retention > 0 {
			deleted, err = s.queue.DeleteExpired(ctx, time.Now().Add(-retention))
		}
		freed, sweepErr := s.db.Sweep(ctx)
		if deleted > 0 || freed > 0 {
			s.cfg.Logger.Info("cleaned up the database", "threads_deleted", deleted, "bytes_freed", freed)
		}
		return errors.Join(err, sweepErr)
	}}
	if retention > 0 {
		task.Every, task.AtStart = min(max(retention/10, time.Second), time.Hour), true
	}
	return task
}

// observeWork calls [Server.work], and records metrics and a log line for the attempt.
func (s *Server) observeWork(stop context.Context, job *queue.Job) *queue.End {
	began := time.Now()
	end := s.work(stop, job)
	took, outcome := time.Since(began), outcomeOf(end)
	s.metrics.countAttempt(job, began, outcome, took)
	s.cfg.Logger.Info("run", "run", job.ID, "thread", job.Thread, "agent", job.Agent, "user", job.Actor,
		"attempt", job.Attempt, "outcome", outcome, "duration_ms", took.Milliseconds())
	return end
}

func outcomeOf(end *queue.End) string {
	switch {
	case end == nil:
		return "suspended"
	case end.Status == queue.Failed:
		return "error"
	case end.Status == queue.Cancelled:
		return "cancelled"
	case end.Interrupt != nil:
		return "interrupted"
	}
	return "finished"
}

// observeRequest serves a request, and records metrics and a log line by route. The path
// and the query come from the client, so neither is recorded.
func (s *Server) observeRequest(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
	began, recorder := time.Now(), &statusWriter{ResponseWriter: w}
	serve(recorder, r)
	took, status := time.Since(began), max(recorder.status, http.StatusOK)
	s.metrics.countRequest(r.Pattern, status, took)
	s.cfg.Logger.LogAttrs(r.Context(), slog.LevelDebug, "request",
		slog.String("route", r.Pattern), slog.Int("status", status), slog.Int64("duration_ms", took.Milliseconds()))
}

// A statusWriter records the response's status. Handlers reach the underlying writer
// through [http.ResponseController].
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

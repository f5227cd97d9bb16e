package server

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
)

// jobsOf returns a thread's background jobs on this instance, whichever agents started them.
func (s *Server) jobsOf(thread string) (jobs []paddock.Job) {
	for _, agent := range s.cfg.Agents {
		jobs = append(jobs, agent.Jobs(thread)...)
	}
	return jobs
}

// visibleJobs leaves out the jobs of a deleted thread that had the same id, and perhaps another owner.
func (s *Server) visibleJobs(row storage.Thread) []paddock.Job {
	return slices.DeleteFunc(s.jobsOf(row.ID), func(job paddock.Job) bool { return job.Started.Before(row.Created) })
}

func (s *Server) stopJob(in scope) error {
	id := in.param("job")
	if slices.ContainsFunc(s.visibleJobs(in.row), func(job paddock.Job) bool { return job.ID == id }) {
		for _, agent := range s.cfg.Agents {
			if err := agent.StopJob(in.ctx, in.row.ID, id, in.user.actor()); !errors.Is(err, paddock.ErrNotFound) {
				return in.done(err)
			}
		}
	}
	return errorOf(http.StatusNotFound, "this server is running no job %.60q for the thread", id)
}

// stopJobs stops the jobs of a thread that is about to be deleted, since nobody could stop them afterwards.
func (s *Server) stopJobs(ctx context.Context, thread string) {
	for _, agent := range s.cfg.Agents {
		for _, job := range agent.Jobs(thread) {
			if job.State != paddock.JobRunning {
				continue
			}
			if err := agent.StopJob(ctx, thread, job.ID, ""); err != nil && !errors.Is(err, paddock.ErrNotFound) {
				s.cfg.Logger.Warn("a deleted thread's job could not be stopped", "thread", thread, "job", job.ID, "error", err)
			}
		}
	}
	s.jobThreads.Delete(thread)
}

// logEndingJobs names the jobs that are still running when the server stops.
func (s *Server) logEndingJobs() {
	for thread := range s.jobThreads.Range {
		for _, job := range s.jobsOf(thread.(string)) {
			if job.State == paddock.JobRunning {
				s.cfg.Logger.Warn("a background job ends with the server", "thread", thread, "job", job.ID)
			}
		}
	}
}

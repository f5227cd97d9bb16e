package engine

import (
	"context"
	"slices"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/tools/shell"
)

// A Job describes a background command.
type Job = shell.Job

// Jobs lists a thread's jobs.
func (a *Agent) Jobs(threadID string) []Job {
	if a.shell == nil {
		return nil
	}
	return a.shell.Jobs(threadID)
}

// StopJob stops a job, once that has been recorded in the audit log.
func (a *Agent) StopJob(ctx context.Context, threadID, jobID, user string) error {
	jobs := a.Jobs(threadID)
	at := slices.IndexFunc(jobs, func(job Job) bool { return job.ID == jobID })
	if at < 0 {
		return Errorf(ErrNotFound, "thread %q has no job %q", threadID, jobID)
	}
	record := manualRecord("stop_job", user, "", argsOf("id", jobID))
	record.Detail = jobs[at].Command
	if err := a.auditBetweenCalls(ctx, threadID, &record); err != nil {
		return err
	}
	a.shell.StopJob(threadID, jobID)
	return nil
}

// auditBetweenCalls stores a record through the thread's run, which has the
// lease, or else leases the thread itself.
func (a *Agent) auditBetweenCalls(ctx context.Context, threadID string, record *audit.Record) error {
	if r := a.activeRun(threadID); r != nil {
		if r.log.Audit(record); r.log.Flush(ctx) == nil {
			return nil
		}
		// The run has ended meanwhile, or is failing.
		select {
		case <-r.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return a.edit(ctx, threadID, func(r *Run) error {
		r.log.Audit(record)
		return nil
	})
}

// activeRun returns the agent's run on a thread, or nil.
func (a *Agent) activeRun(threadID string) *Run {
	found, _ := a.runs.Load(threadID)
	r, _ := found.(*Run)
	return r
}

package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/policy"
)

const (
	jobPrefix = "job-"
	// threadCheckInterval is how soon a job ends after its thread is deleted by other means than [Agent.DeleteThread].
	threadCheckInterval = time.Second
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

// auditBetweenCalls stores a record, whether or not the thread is running.
func (a *Agent) auditBetweenCalls(ctx context.Context, threadID string, record *audit.Record) error {
	return a.editAnyTime(ctx, threadID, func(r *Run) error {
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

// syncJobs shows the thread's files to its jobs, so that a file watcher sees an edit at once.
func (r *Run) syncJobs(ctx context.Context) {
	a := r.agent
	if len(a.Jobs(r.Thread())) == 0 {
		return
	}
	for _, role := range append(slices.Collect(maps.Values(a.subagents)), a.main) {
		if w := r.newWorker(role, ""); role == a.main || role.rules != nil {
			if err := a.shell.SyncJobs(ctx, w.files.View(gate.DenyInterrupts)); err != nil {
				w.warn("Background jobs cannot see the latest changes, and may have ended: " + err.Error())
			}
		}
	}
}

// tier returns how the call's command is or was confined, or "" if it runs none.
func (c *activeCall) tier() string {
	switch {
	case c.asked != nil && c.asked.Held != nil:
		return c.asked.Held.Sandbox
	case c.usesShell():
		return c.worker.run.agent.shell.Tier()
	}
	return ""
}

func (c *activeCall) usesShell() bool {
	switch c.worker.tools[c.call.Name].unwrap().(type) {
	case *shell.Execute, *shell.JobTool, hookTool:
		return true
	}
	return false
}

func (c *activeCall) sendsJobInput() bool {
	job, ok := c.worker.tools[c.call.Name].unwrap().(*shell.JobTool)
	return ok && job.SendsInput(c.call.Args)
}

// pollsJob reports whether the call only reads or stops a job. Such a call may be
// repeated after a rejection, since it collects different writes each time.
func (c *activeCall) pollsJob() bool {
	job, ok := c.worker.tools[c.call.Name].unwrap().(*shell.JobTool)
	return ok && !job.SendsInput(c.call.Args)
}

// The methods of shell.JobCall follow.

func (c *activeCall) NewJob(ctx context.Context) (string, shell.JobOwner, error) {
	w := c.worker
	start := w.tag(&thread.Entry{Kind: thread.KindStart, Call: c.call.ID})
	w.log.AppendJob(start)
	return jobPrefix + strconv.Itoa(start.Job), &jobOwner{w.run.agent, w.log.Row(), start, c.call.Name}, w.log.Sync(ctx)
}

func (c *activeCall) HadJob(id string) bool {
	number, _ := strconv.Atoi(strings.TrimPrefix(id, jobPrefix))
	return id == jobPrefix+strconv.Itoa(number) && number > 0 && number <= c.worker.log.LastJob()
}

func (c *activeCall) SharesWrites(ids []string) { c.jobs = ids }

// A jobOwner connects a job to whichever run its thread has at the time.
type jobOwner struct {
	agent  *Agent
	thread storage.Thread
	start  *thread.Entry
	tool   string
}

// run returns the thread's active run, or nil. A later thread with the same id is another thread.
func (o *jobOwner) run() *Run {
	if r := o.agent.activeRun(o.thread.ID); r != nil && r.log.Row().Origin == o.thread.Origin {
		return r
	}
	return nil
}

func (o *jobOwner) Changed(job Job) {
	if r := o.run(); r != nil {
		r.events.Add(Event{Type: eventJob, Subagent: o.start.Subagent, Task: o.start.Task, CallID: o.start.Call, Job: &job})
	}
	if job.State == shell.JobRunning {
		go o.watchThread(job)
	}
}

func (o *jobOwner) Connecting(ctx context.Context, attempt call.Connection, verdict policy.Verdict) error {
	r := o.run()
	if r == nil {
		return errors.New("no run of the thread is active, so the connection cannot be audited")
	}
	return r.auditConnection(ctx, audit.Record{Subagent: o.start.Subagent, CallID: o.start.Call, Tool: o.tool}, attempt, verdict)
}

// watchThread stops the thread's jobs if it is deleted while this job is running.
// Any process that shares the database can delete it.
func (o *jobOwner) watchThread(watched Job) {
	a, id := o.agent, o.thread.ID
	// A later thread with the same id numbers its jobs from 1 again.
	isRunning := func(job Job) bool {
		return job.ID == watched.ID && job.Started.Equal(watched.Started) && job.State == shell.JobRunning
	}
	for range time.Tick(threadCheckInterval) {
		if !slices.ContainsFunc(a.Jobs(id), isRunning) {
			return
		}
		if row, err := a.db.Thread(context.Background(), id); errors.Is(err, ErrNotFound) || err == nil && row.Origin != o.thread.Origin {
			a.shell.DropJobs(id)
		}
	}
}

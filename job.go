package paddock

import (
	"context"
	"time"
)

// JobState says whether a [Job] is running, or how it ended.
type JobState string

// The states of a job.
const (
	JobRunning JobState = "running"
	JobExited  JobState = "exited"  // by itself
	JobStopped JobState = "stopped" // by the model, a person or a limit
)

// A Job is a command that the execute tool started in the background. It
// outlives its run, but not the agent.
type Job struct {
	// ID, such as "job-1", is never used twice in a thread.
	ID      string    `json:"id"`
	Command string    `json:"command"`
	Started time.Time `json:"started"`
	State   JobState  `json:"state"`
	// ExitCode is set if State is [JobExited].
	ExitCode *int `json:"exit_code,omitempty"`
}

// Jobs lists the jobs that this agent has started for a thread, oldest first.
// A job that has ended is listed until the model has read its outcome.
func (a *Agent) Jobs(threadID string) []Job { return convert(a.engine.Jobs(threadID), publicJob) }

// StopJob ends a job and all of its processes, whether or not a run is using
// the thread. The audit log records user as the person who stopped it. If
// [Agent.Jobs] does not list the job, the error matches [ErrNotFound].
func (a *Agent) StopJob(ctx context.Context, threadID, jobID, user string) error {
	return a.engine.StopJob(ctx, threadID, jobID, user)
}

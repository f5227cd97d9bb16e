package shell

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// The states of a job, which match package paddock's.
const (
	jobRunning = "running"
	jobExited  = "exited"
	jobStopped = "stopped"
)

var errStoppedByPerson = errors.New("a person stopped it")

// A Job describes a background command. Its fields are documented on paddock.Job.
type Job struct {
	ID, Command string
	Started     time.Time
	State       string
	ExitCode    *int
}

// A job is a background command that is running, or whose outcome the model has not read.
type job struct {
	id, line string
	thread   string
	started  time.Time
	cancel   context.CancelCauseFunc

	// done is closed once every process has ended, and code and err are set.
	done chan struct{}
	code int
	err  error // why it was stopped
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// stop returns once the job has ended.
func (j *job) stop(cause error) {
	j.cancel(cause)
	<-j.done
}

func (j *job) describe() Job {
	info := Job{ID: j.id, Command: j.line, Started: j.started, State: jobRunning}
	switch {
	case !j.ended():
	case j.err != nil:
		info.State = jobStopped
	default:
		info.State, info.ExitCode = jobExited, new(j.code)
	}
	return info
}

// A jobTable holds an agent's jobs, oldest first. It is safe for concurrent use.
type jobTable struct {
	mu   sync.Mutex
	jobs []*job
}

func (t *jobTable) where(match func(*job) bool) []*job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.jobs), func(j *job) bool { return !match(j) })
}

func (t *jobTable) of(thread string) []*job {
	return t.where(func(j *job) bool { return j.thread == thread })
}

// Jobs lists a thread's jobs, oldest first.
func (e *Execute) Jobs(thread string) (jobs []Job) {
	for _, j := range e.jobs.of(thread) {
		jobs = append(jobs, j.describe())
	}
	return jobs
}

// StopJob stops a job for a person. The model can still read its outcome.
func (e *Execute) StopJob(thread, id string) {
	for _, j := range e.jobs.of(thread) {
		if j.id == id {
			j.stop(errStoppedByPerson)
		}
	}
}

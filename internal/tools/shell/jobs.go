package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/gate"
)

// The states of a job, which match package paddock's.
const (
	JobRunning = "running"
	JobExited  = "exited"
	JobStopped = "stopped"
)

const (
	// maxThreadJobs bounds a thread's jobs that are running or unread.
	maxThreadJobs = 8
	// maxRunningJobs bounds an agent's running jobs.
	maxRunningJobs = 64
	// maxPastJobs is how many jobs are remembered once they have been read or have expired.
	maxPastJobs = 1024
)

var (
	errStoppedByModel  = errors.New("you asked for that")
	errStoppedByPerson = errors.New("a person stopped it")
	errPlanEnded       = errors.New("its sandbox held writes from plan mode, which has ended")
)

// A Job describes a background command. Its fields are documented on paddock.Job.
type Job struct {
	ID, Command string
	Started     time.Time
	State       string
	ExitCode    *int
}

// A jobRunner is a runner that can keep commands running between calls.
type jobRunner interface {
	table() *jobTable
	// startJob starts j, and adds it to the table.
	startJob(ctx context.Context, c *command, j *job) error
	// visit syncs the session, calls act, and then collects the jobs' writes.
	visit(ctx context.Context, c *command, act func() error) error
	syncJobs(ctx context.Context, view *gate.View) error
	dropJobs(thread string)
	runEnded(thread string)
}

// A job is a background command.
type job struct {
	id, line string
	// thread and key identify the job's session. See [gate.View.CacheKey].
	thread, key string
	started     time.Time
	owner       JobOwner
	output      *output
	cancel      context.CancelCauseFunc

	input *os.File
	sent  string // the input since the last complete command; guarded by the session's turn

	// done is closed once every process has ended, and the next three fields are set.
	done  chan struct{}
	ended time.Time
	code  int
	err   error // why it was stopped

	// read is set once the model has been told of the job's end, and expired if its
	// session was closed before that.
	read, expired atomic.Bool
	// planned is set once the job has been given work in plan mode.
	planned atomic.Bool
}

func (j *job) running() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// stop returns once the job has ended.
func (j *job) stop(cause error) {
	j.cancel(cause)
	<-j.done
}

func (j *job) describe() Job {
	info := Job{ID: j.id, Command: j.line, Started: j.started, State: JobRunning}
	switch {
	case j.running():
	case j.err != nil:
		info.State = JobStopped
	default:
		info.State, info.ExitCode = JobExited, new(j.code)
	}
	return info
}

func idsOf(jobs []*job) (ids []string) {
	for _, j := range jobs {
		ids = append(ids, j.id)
	}
	return ids
}

// A jobTable holds an agent's jobs, oldest first. It is safe for concurrent use.
type jobTable struct {
	// starting is held from the check of the limits until the job is in the table.
	starting sync.Mutex

	mu   sync.Mutex
	jobs []*job
}

func (t *jobTable) where(match func(*job) bool) (jobs []*job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, j := range t.jobs {
		if match(j) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (t *jobTable) find(thread, id string) *job {
	if found := t.where(func(j *job) bool { return j.thread == thread && j.id == id }); len(found) > 0 {
		return found[len(found)-1]
	}
	return nil
}

// unread returns a thread's jobs that are running, or whose end the model has not read.
func (t *jobTable) unread(thread string) []*job {
	return t.where(func(j *job) bool { return j.thread == thread && !j.read.Load() })
}

// using returns the jobs that may still have writes in a session.
func (t *jobTable) using(key, thread string) []*job {
	return slices.DeleteFunc(t.unread(thread), func(j *job) bool { return j.key != key || j.expired.Load() })
}

// checkRoom returns an error if a thread may not start another job.
func (t *jobTable) checkRoom(thread string) error {
	if jobs := t.unread(thread); len(jobs) >= maxThreadJobs {
		return fmt.Errorf("this thread has reached its limit of %d jobs: use the job tool to stop one of %q", maxThreadJobs, idsOf(jobs))
	}
	if len(t.where((*job).running)) >= maxRunningJobs {
		return fmt.Errorf("the agent has reached its limit of %d running jobs: stop one, or run the command in the foreground", maxRunningJobs)
	}
	return nil
}

// add calls start, and adds j if that succeeds.
func (t *jobTable) add(j *job, start func() error) error {
	t.starting.Lock()
	defer t.starting.Unlock()
	if err := t.checkRoom(j.thread); err != nil {
		return err
	}
	if err := start(); err != nil {
		return err
	}
	for past := t.where(func(j *job) bool { return j.read.Load() || j.expired.Load() }); len(past) >= maxPastJobs; past = past[1:] {
		t.remove(func(j *job) bool { return j == past[0] })
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.jobs = append(t.jobs, j)
	return nil
}

func (t *jobTable) remove(match func(*job) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.jobs = slices.DeleteFunc(t.jobs, match)
}

// Jobs lists a thread's jobs that are running or unread, oldest first.
func (e *Execute) Jobs(thread string) (jobs []Job) {
	if e.background == nil {
		return nil
	}
	for _, j := range e.background.table().unread(thread) {
		jobs = append(jobs, j.describe())
	}
	return jobs
}

// StopJob stops a job that [Execute.Jobs] listed, for a person. The model can still read its outcome.
func (e *Execute) StopJob(thread, id string) {
	if j := e.background.table().find(thread, id); j != nil {
		j.stop(errStoppedByPerson)
	}
}

// SyncJobs shows the view's files, as they are now, to the jobs that run under its rules.
func (e *Execute) SyncJobs(ctx context.Context, view *gate.View) error {
	if e.background == nil {
		return nil
	}
	return e.background.syncJobs(ctx, view)
}

// RunEnded closes the connections that the proxy keeps for a thread's jobs.
// Otherwise their requests would go on while nothing can audit them.
func (e *Execute) RunEnded(thread string) {
	if e.background != nil {
		e.background.runEnded(thread)
	}
}

// DropJobs stops and forgets the jobs of a thread that has been deleted.
func (e *Execute) DropJobs(thread string) {
	if e.background != nil {
		e.background.dropJobs(thread)
	}
}

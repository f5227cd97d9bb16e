package chat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

const (
	// jobPollInterval is how often jobs are listed, since between runs no event says that one has ended.
	jobPollInterval = 250 * time.Millisecond
	// liveJobs is how many running jobs the live area names.
	liveJobs = 3
)

// A jobsMsg holds the live area's lines about running jobs.
type jobsMsg []string

// A jobWatcher shows the running jobs in the live area, and prints a line when
// one ends. It is safe for concurrent use.
type jobWatcher struct {
	agent  *paddock.Agent
	screen *screen

	mu       sync.Mutex
	threads  []string // those that the chat has opened, with the open one last
	reported map[jobKey]bool
	shown    jobsMsg
}

type jobKey struct{ thread, id string }

func (w *jobWatcher) watch(ctx context.Context) {
	for ticks := time.Tick(jobPollInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			w.update()
		}
	}
}

func (w *jobWatcher) open(thread string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.threads = append(slices.DeleteFunc(w.threads, func(id string) bool { return id == thread }), thread)
}

// update shows the jobs as they are now. The agent no longer lists a job whose
// outcome the model has read, so the caller passes any that an event described.
func (w *jobWatcher) update(described ...paddock.Job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.threads) == 0 {
		return
	}
	thread := w.threads[len(w.threads)-1]
	width, _ := w.screen.size()
	for _, job := range append(described, w.agent.Jobs(thread)...) {
		if key := (jobKey{thread, job.ID}); job.State != paddock.JobRunning && !w.reported[key] {
			w.reported[key] = true
			w.screen.send(tea.Println(ansi.Truncate(w.screen.style.Job(job), width-1, "…"))())
		}
	}

	var lines jobsMsg
	running := runningJobs(w.agent, thread)
	for _, job := range running[:min(len(running), liveJobs)] {
		lines = append(lines, w.screen.style.Job(job))
	}
	if more := len(running) - liveJobs; more > 0 {
		lines = append(lines, w.screen.style.Dim(fmt.Sprintf("and %d more: /jobs lists them", more)))
	}
	if others := runningJobs(w.agent, w.threads[:len(w.threads)-1]...); len(others) > 0 {
		lines = append(lines, w.screen.style.Dim(term.Plural(len(others), "job")+" running in other threads"))
	}
	if !slices.Equal(lines, w.shown) {
		w.shown = lines
		w.screen.send(lines)
	}
}

// writeLeaving names the jobs that end with the chat.
func (w *jobWatcher) writeLeaving(out io.Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, job := range runningJobs(w.agent, w.threads...) {
		fmt.Fprintf(out, "%s ends with the chat: %s\n", term.Line(job.ID), firstLine(job.Command))
	}
}

func runningJobs(agent *paddock.Agent, threads ...string) (jobs []paddock.Job) {
	for _, thread := range threads {
		jobs = append(jobs, agent.Jobs(thread)...)
	}
	return slices.DeleteFunc(jobs, func(job paddock.Job) bool { return job.State != paddock.JobRunning })
}

func (c *chat) listJobs(context.Context, string) error {
	jobs := c.Agent.Jobs(c.Thread)
	for _, job := range jobs {
		fmt.Fprintln(c, c.style.Job(job))
	}
	if len(jobs) == 0 {
		c.note("This thread has no background jobs.")
	} else {
		c.note("/stop ID stops one. Jobs end when you leave the chat.")
	}
	return nil
}

func (c *chat) stopJob(ctx context.Context, which string) error {
	jobs := slices.DeleteFunc(runningJobs(c.Agent, c.Thread), func(job paddock.Job) bool { return which != "all" && which != job.ID })
	if len(jobs) == 0 {
		return errors.New("no job was stopped: give the id of a running job from /jobs, or all")
	}
	return c.withSpinner(ctx, "Stopping", func(ctx context.Context) error {
		defer c.jobs.update()
		for _, job := range jobs {
			if err := c.Agent.StopJob(ctx, c.Thread, job.ID, c.User); err != nil {
				return err
			}
		}
		return nil
	})
}

//go:build unix

package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/gate"
)

func (s *confined) table() *jobTable { return &s.pool.jobs }

func (s *confined) startJob(ctx context.Context, c *command, j *job) error {
	n, err := s.begin(ctx, c)
	if err != nil {
		return fmt.Errorf("%w: %w", executor.ErrNotStarted, err)
	}
	defer n.end()
	if len(n.jobs()) > 0 {
		if err := n.collectJobs(ctx); err != nil {
			return fmt.Errorf("%w, and the command was not started", err)
		}
	}
	var wait executor.Wait
	err = s.table().add(j, func() (err error) {
		wait, err = n.launch(j)
		return err
	})
	if err != nil {
		return n.discard(err)
	}
	j.owner.Changed(j.describe())
	go func() {
		j.code, j.err = wait()
		j.ended = time.Now()
		close(j.done)
		j.owner.Changed(j.describe())
	}()
	return nil
}

// launch starts a job's processes, which no call's context can end.
func (n *invocation) launch(j *job) (executor.Wait, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	release := func() {
		cancel(nil)
		input.Close()
		stdin.Close()
	}
	// Hiding the file's type keeps the copy interruptible by Close.
	wait, err := n.start(ctx, executor.Command{Stdin: struct{ io.Reader }{stdin}, Background: true})
	if err != nil {
		release()
		return nil, err
	}
	j.started, j.cancel, j.input = time.Now().UTC(), cancel, input
	return func() (int, error) {
		defer release()
		return wait()
	}, nil
}

func (s *confined) visit(ctx context.Context, c *command, act func() error) error {
	n, err := s.begin(ctx, c)
	if err != nil {
		return err
	}
	defer n.end()
	if err := act(); err != nil {
		return err
	}
	return n.collectJobs(ctx)
}

// collectJobs stages the jobs' writes. Cancelling the run must not lose them.
func (n *invocation) collectJobs(ctx context.Context) error {
	if err := n.collect(context.WithoutCancel(ctx)); err != nil {
		return n.discard(err)
	}
	return nil
}

// jobs returns the jobs whose writes the call collects.
func (n *invocation) jobs() []*job { return n.table().using(n.view.CacheKey(), n.view.Thread()) }

// mentionJobs tells the run whose writes the call may include, and the model which jobs have ended.
func (n *invocation) mentionJobs() {
	jobs := n.jobs()
	if run, ok := n.call.(JobCall); ok {
		run.SharesWrites(idsOf(jobs))
	}
	if ended := slices.DeleteFunc(jobs, func(j *job) bool { return j.running() || j == n.job }); len(ended) > 0 {
		n.notes = append(n.notes, "These jobs have ended, and the job tool has their output: "+strings.Join(idsOf(ended), ", "))
	}
}

func (s *confined) syncJobs(ctx context.Context, view *gate.View) error {
	return s.pool.ifFree(view, func(session *session) error {
		n := &invocation{confined: s, command: &command{notes: session.notes}, view: view, session: session}
		err := n.sync(ctx)
		session.notes = slices.Compact(slices.Sorted(slices.Values(n.notes)))
		return err
	})
}

func (s *confined) runEnded(thread string) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	for _, session := range s.pool.sessions {
		if proxy := session.network.proxy; proxy != nil && session.thread == thread {
			proxy.CloseIdle()
		}
	}
}

// endPlannedJobs closes the view's session if it may hold uncollected writes from plan
// mode, which another mode would keep. Nothing says which of its jobs made a write.
func (s *confined) endPlannedJobs(view *gate.View, c *command) {
	thread := view.Thread()
	if view.InPlanMode() || len(s.table().unread(thread)) == 0 {
		return
	}
	key := view.CacheKey()
	jobs := s.table().using(key, thread)
	if !slices.ContainsFunc(jobs, func(j *job) bool { return j.planned.Load() }) {
		return
	}
	for _, session := range s.pool.remove(func(session *session) bool { return session.key == key && session.thread == thread }) {
		_ = s.pool.retire(session, errPlanEnded) // a mirror that was not saved is only copied again
	}
	c.notes = append(c.notes, "Plan mode has ended, so these jobs were stopped and their last writes were dropped: "+strings.Join(idsOf(jobs), ", "))
}

func (s *confined) dropJobs(thread string) {
	for _, session := range s.pool.remove(func(session *session) bool { return session.thread == thread && s.pool.hasJobs(session) }) {
		_ = s.pool.retire(session, errors.New("its thread was deleted")) // a mirror that was not saved is only copied again
	}
	s.table().remove(func(j *job) bool { return j.thread == thread })
}

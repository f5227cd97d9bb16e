package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/wire"
)

// An access is the level of access that a request needs to a thread.
type access int

const (
	// toView is granted to the owner. While the thread is paused, it is also granted to a
	// reviewer and to the approvers who are named. Either keeps it while the thread shows
	// the result of their answer.
	toView access = iota
	// toChange is granted only to the owner.
	toChange
)

func noThread(id string) error {
	return &wire.Error{Kind: paddock.ErrNotFound, Text: "there is no thread " + string(wire.JSON(id))}
}

// thread returns the thread that a call's path names.
func (s *Server) thread(c *call, want access) (storage.Thread, error) {
	return s.threadFor(c.ctx, c.user, c.r.PathValue("thread"), want)
}

// threadFor returns a thread's row. A thread that the user may not see is reported as not found.
func (s *Server) threadFor(ctx context.Context, user User, id string, want access) (storage.Thread, error) {
	row, err := s.db.Thread(ctx, id)
	if err == nil {
		err = s.permit(ctx, user, row, want)
	}
	if errors.Is(err, storage.ErrNotFound) {
		err = noThread(id)
	}
	if err != nil {
		return storage.Thread{}, err
	}
	return row, nil
}

func (s *Server) permit(ctx context.Context, user User, row storage.Thread, want access) error {
	if row.Owner == user.Name {
		return nil
	}
	if waits, err := s.waitsFor(ctx, user, row); err != nil {
		return err
	} else if !waits {
		current, err := s.queue.Current(ctx, row.ID)
		if err != nil {
			return err
		}
		if !showsAnswer(row, current, user) {
			return noThread(row.ID)
		}
	}
	if want == toChange {
		return errorOf(http.StatusForbidden, "a reviewer or an approver may read and answer another user's thread, but not change it")
	}
	return nil
}

// waitsFor reports whether another user's thread is paused, and belongs in this user's inbox.
func (s *Server) waitsFor(ctx context.Context, user User, row storage.Thread) (bool, error) {
	if user.Reviewer {
		return row.Status == string(paddock.ThreadInterrupted), nil
	}
	return s.isNamed(ctx, user, row)
}

// showsAnswer reports whether a thread's current run is the user's answer to an interrupt,
// and either has not ended or ended recently with no change to the thread since.
func showsAnswer(row storage.Thread, current *queue.Run, user User) bool {
	if current == nil || current.Interrupt == "" || current.Actor != user.actor() || !user.Reviewer && current.Vote == nil {
		return false
	}
	return !current.Status.Ended() || !row.Updated.After(current.Updated) && time.Since(current.Updated) < queue.EventRetention
}

// run returns the run that a call's path names. A reviewer may change their own answers.
func (s *Server) run(c *call, want access) (*queue.Run, error) {
	id, thread := c.r.PathValue("run"), c.r.PathValue("thread")
	run, err := s.queue.Run(c.ctx, id)
	switch {
	case err != nil:
	case thread != "" && thread != run.Thread:
		err = storage.ErrNotFound
	case run.Owner != c.user.Name:
		if run.Actor == c.user.actor() && !run.Status.Ended() {
			want = toView
		}
		_, err = s.threadFor(c.ctx, c.user, run.Thread, want)
	}
	if errors.Is(err, storage.ErrNotFound) {
		return nil, errorOf(http.StatusNotFound, "there is no run %.60q", id)
	}
	return run, err
}

// snapshot returns a thread's state at a checkpoint, or at the row's head if checkpoint is
// zero. It also returns the agent that ran the thread, whose rules decide which files are
// visible.
func (s *Server) snapshot(ctx context.Context, row storage.Thread, checkpoint int64) (*paddock.Thread, *paddock.Agent, error) {
	agent := s.agents[row.Agent]
	if agent == nil {
		agent = s.cfg.Agents[0]
	}
	if checkpoint == 0 {
		if checkpoint = row.Head; checkpoint == 0 {
			return &paddock.Thread{ThreadInfo: paddock.ThreadInfo{ID: row.ID, Owner: row.Owner}}, agent, nil
		}
	}
	thread, err := agent.ThreadAt(ctx, row.ID, checkpoint)
	if err != nil {
		return nil, nil, err
	}
	if ran := s.agents[thread.Agent]; ran != nil && ran != agent {
		agent = ran
		thread, err = agent.ThreadAt(ctx, row.ID, checkpoint)
	}
	return thread, agent, err
}

// agentOf returns the agent that ran a thread last.
func (s *Server) agentOf(ctx context.Context, row storage.Thread) (*paddock.Agent, error) {
	if len(s.agents) == 1 {
		return s.cfg.Agents[0], nil
	}
	_, agent, err := s.snapshot(ctx, row, 0)
	return agent, err
}

// statusOfThread returns a thread's status. It consults the queue, because the thread's
// log does not show a run until the run has begun.
func (s *Server) statusOfThread(ctx context.Context, row storage.Thread) (paddock.ThreadStatus, error) {
	current, err := s.queue.Current(ctx, row.ID)
	switch status := paddock.ThreadStatus(row.Status); {
	case current == nil:
		return status, err
	case !current.Status.Ended():
		return paddock.ThreadBusy, nil
	case status == paddock.ThreadBusy && current.Status == queue.Failed && current.Updated.After(row.Updated):
		return paddock.ThreadFailed, nil // the run was abandoned without a log entry
	default:
		return status, nil
	}
}

package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/wire"
)

// A ballot is what a paused thread asks of approvers.
type ballot struct {
	origin string
	head   int64
	agent  string
	// interrupt has no actions, which may be large. It is nil unless it has quorums.
	interrupt *paddock.Interrupt
}

// hasApprovers reports whether any agent has a rule with approvers.
func (s *Server) hasApprovers() bool {
	return slices.ContainsFunc(s.cfg.Agents, func(agent *paddock.Agent) bool { return agent.Info().HasApprovers })
}

func (s *Server) ballotOf(ctx context.Context, row storage.Thread) (ballot, error) {
	kept, _ := s.ballots.Load(row.ID)
	if b, ok := kept.(ballot); ok && b.origin == row.Origin && b.head == row.Head {
		return b, nil
	}
	thread, _, err := s.snapshot(ctx, row, 0)
	if err != nil {
		return ballot{}, err
	}
	b := ballot{origin: row.Origin, head: row.Head, agent: thread.Agent}
	if in := thread.Interrupt; in != nil && len(in.Quorums) > 0 {
		b.interrupt, in.Actions = in, nil
	}
	s.ballots.Store(row.ID, b)
	return b, nil
}

// isNamed reports whether a thread is paused for approvers, of whom the user is one.
func (s *Server) isNamed(ctx context.Context, user User, row storage.Thread) (bool, error) {
	if row.Status != string(paddock.ThreadInterrupted) || !s.hasApprovers() {
		return false, nil
	}
	b, err := s.ballotOf(ctx, row)
	if err != nil && !transient(err) {
		return false, nil // a thread that cannot be read names nobody, and the error would reveal it
	}
	return b.interrupt != nil && b.interrupt.Names(user.actor(), user.Groups), err
}

// isBeingVotedOn reports whether a thread's current run is a vote on its interrupt, which
// therefore has been on show since before that run.
func (s *Server) isBeingVotedOn(ctx context.Context, row storage.Thread, pending *paddock.Interrupt) (bool, error) {
	if pending == nil || len(pending.Quorums) == 0 {
		return false, nil
	}
	current, err := s.queue.Current(ctx, row.ID)
	return current != nil && current.Interrupt == pending.ID, err
}

// mayReview reports whether a user who can see a thread may answer an interrupt that has no quorums.
func mayReview(user User, row storage.Thread) bool { return row.Owner == user.Name || user.Reviewer }

// checkAnswer returns an error unless the user may answer an interrupt with these decisions.
func checkAnswer(user User, row storage.Thread, pending *paddock.Interrupt, decisions []paddock.Decision) error {
	if len(pending.Quorums) == 0 && !mayReview(user, row) {
		return errorOf(http.StatusForbidden, "this call names no approvers, so only the thread's owner or a reviewer can answer it")
	}
	return pending.CheckFrom(user.actor(), user.Groups, decisions)
}

// interruptFor returns an interrupt that allows only the decisions that [checkAnswer] accepts from the user.
func interruptFor(user User, row storage.Thread, pending *paddock.Interrupt) *paddock.Interrupt {
	theirs := pending.For(user.actor(), user.Groups)
	if len(pending.Quorums) == 0 && !mayReview(user, row) {
		for i := range theirs.Actions {
			theirs.Actions[i].Allowed, theirs.Actions[i].Grant = nil, ""
		}
	}
	return theirs
}

// voteOf returns what the queue keeps of an answer to an interrupt that has quorums.
func voteOf(user User, decisions []paddock.Decision) *queue.Vote {
	approves := slices.ContainsFunc(decisions, func(d paddock.Decision) bool { return d.Type == paddock.Approve })
	return &queue.Vote{User: user.actor(), Groups: user.Groups.Names(), Approves: approves}
}

// expiryRetry is how long a failed attempt to reject an expired call holds back the next.
const expiryRetry = time.Minute

// rejectExpired queues a run for each paused thread whose approvers have run out of time.
// Every instance does this, and the queue accepts one run for each interrupt.
func (s *Server) rejectExpired(ctx context.Context) error {
	rows, err := s.db.Threads(ctx, storage.ThreadQuery{Status: string(paddock.ThreadInterrupted)})
	if err != nil {
		return err
	}
	paused := make(map[string]bool, len(rows))
	for _, row := range rows {
		paused[row.ID] = true
		// A damaged log is reported to whoever opens its thread.
		if b, readErr := s.ballotOf(ctx, row); readErr == nil && b.interrupt != nil && b.interrupt.Expired() && s.agents[b.agent] != nil {
			err = errors.Join(err, s.queueExpiry(ctx, row, b))
		}
	}
	for id := range s.ballots.Range {
		if !paused[id.(string)] {
			s.ballots.Delete(id)
		}
	}
	return err
}

// queueExpiry queues a run without input, which rejects a thread's expired calls and continues it.
func (s *Server) queueExpiry(ctx context.Context, row storage.Thread, b ballot) error {
	current, err := s.queue.Current(ctx, row.ID)
	if err != nil || current != nil && (!current.Status.Ended() || current.IsExpiry() && current.Interrupt == b.interrupt.ID && time.Since(current.Updated) < expiryRetry) {
		return err
	}
	owner := User{Name: row.Owner}
	assistant, err := s.assistant(ctx, owner, b.agent)
	if err == nil {
		err = s.queue.Submit(ctx, &queue.Run{
			ID: uuid.NewString(), Thread: row.ID, Origin: row.Origin, Owner: row.Owner, Actor: owner.actor(), Agent: b.agent, Assistant: assistant.ID,
			Strategy: queue.Reject, Interrupt: b.interrupt.ID, Vote: new(queue.Vote), Request: wire.JSON(wire.Object{"assistant_id": b.agent}),
		})
	}
	if err == nil || errors.Is(err, queue.ErrAnswered) || errors.Is(err, queue.ErrBusy) || errors.Is(err, queue.ErrStopping) || errors.Is(err, storage.ErrNotFound) {
		return nil
	}
	return fmt.Errorf("thread %q: %w", row.ID, err)
}

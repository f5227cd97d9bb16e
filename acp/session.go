package acp

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

var errClosed = requestError(codeInvalid, "the session has been closed")

// A session is a thread that the editor has open.
type session struct {
	*server
	id sdk.SessionId

	mu     sync.Mutex
	latest *turn
	closed bool

	// starting is held while a run starts, when the thread can neither take a mode nor wait for one.
	starting  sync.Mutex
	firstMode paddock.Mode // chosen before the thread exists; guarded by starting

	// These fields belong to the running turn.
	notices []string         // to show with the next prompt
	calls   map[string]*call // calls that have been shown and have no result yet
}

// A turn is the work that follows one request, including any approvals. A session
// runs one turn at a time.
type turn struct {
	*session
	ctx  context.Context
	stop context.CancelFunc
	// asking is cancelled with ctx, or when a later request makes this turn's
	// approval requests obsolete.
	asking     context.Context
	stopAsking context.CancelFunc
	done       chan struct{}

	streamed bool     // part of the current reply has been sent
	lastStop llm.Stop // why the agent's latest reply ended early
}

// begin waits for the session's current turn to end, and starts the next. The
// caller must call end on the new turn.
func (s *session) begin(ctx context.Context) (*turn, error) {
	t := &turn{session: s, done: make(chan struct{})}
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil, errClosed
	}
	t.ctx, t.stop = context.WithCancel(ctx)
	t.asking, t.stopAsking = context.WithCancel(t.ctx)
	before := s.latest
	s.latest = t
	s.mu.Unlock()

	if before != nil {
		before.stopAsking()
		defer context.AfterFunc(t.ctx, before.stop)()
		<-before.done
	}
	return t, nil
}

func (t *turn) end() {
	t.stop()
	close(t.done)
}

func (s *session) cancel() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest != nil {
		s.latest.stop()
	}
}

func (s *session) close() {
	s.mu.Lock()
	s.closed = true
	last := s.latest
	s.mu.Unlock()
	if last != nil {
		last.stop()
		<-last.done
	}
}

// send sends an update to the editor. It ignores cancellation, because a cancelled
// turn must still report how its calls ended.
func (s *session) send(update sdk.SessionUpdate) {
	// The write fails only if the editor has gone, and then EOF on the input stops the run.
	_ = s.conn.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: s.id, Update: update})
}

// notify shows a message from Paddock itself, marked so that it cannot be mistaken
// for the model's.
func (s *session) notify(text string) {
	s.send(sdk.UpdateAgentMessageText("\n\n" + fenced("Paddock: "+text) + "\n\n"))
}

func (s *session) offerCommands() {
	s.send(sdk.SessionUpdate{AvailableCommandsUpdate: &sdk.SessionAvailableCommandsUpdate{AvailableCommands: s.withCustomCommands([]sdk.AvailableCommand{
		{Name: "undo", Description: "Undo the file changes of the latest turn, or of one turn, such as /undo 2"},
		{Name: "redo", Description: "Take back the latest undo"},
		{Name: "resume", Description: "Ask for a pending approval again, or continue a run that was stopped"},
		{Name: "jobs", Description: "List the background jobs"},
		{Name: "stop", Description: "Stop a background job, such as /stop job-1"},
		{Name: "compact", Description: "Summarise the conversation to free context"},
	})}})
}

func (t *turn) prompt(blocks []sdk.ContentBlock) (sdk.StopReason, error) {
	for _, notice := range t.notices {
		t.notify(notice)
	}
	t.notices = nil
	defer t.showUsage()

	request := paddock.Request{Thread: string(t.id), Sender: t.opts.User}
	command := ""
	if len(blocks) == 1 && blocks[0].Text != nil {
		command = strings.TrimSpace(blocks[0].Text.Text)
	}
	if words := strings.Fields(command); len(words) == 2 && words[0] == "/stop" {
		return t.report(words[1]+" was stopped.", t.agent.StopJob(t.ctx, request.Thread, words[1], t.opts.User))
	} else if len(words) == 2 && words[0] == "/undo" {
		return t.undo(words[1])
	}
	switch command {
	case "/jobs", "/stop":
		return t.report(describeJobs(t.agent.Jobs(request.Thread)), nil)
	case "/undo":
		return t.undo("")
	case "/redo":
		redone, err := t.agent.Redo(t.ctx, request.Thread, t.opts.User)
		return t.report(describeReversal("Redone", redone), err)
	case "/compact":
		return t.report("The conversation was summarised.", t.agent.Compact(t.ctx, request.Thread))
	case "/resume":
	default:
		parts, err := t.parts(blocks)
		if err != nil {
			return "", err
		}
		if pending, answer := t.answeredBy(parts); pending != nil {
			return t.follow(t.resume(pending, []paddock.Decision{answer}))
		}
		request.Messages = []*llm.Message{{Role: llm.User, Parts: parts}}
	}
	return t.follow(t.start(request))
}

// follow shows a run, unless it failed to start, and asks about its interrupts.
func (t *turn) follow(run *paddock.Run, err error) (sdk.StopReason, error) {
	if err != nil {
		return "", err
	}
	stop, pending, err := t.watch(run)
	if pending != nil {
		return t.reviewAndResume(pending)
	}
	return stop, err
}

func (t *turn) undo(argument string) (sdk.StopReason, error) {
	number, err := review.ParseTurn(argument)
	if err != nil {
		return t.report(err.Error(), nil)
	}
	undone, err := t.agent.UndoTurn(t.ctx, string(t.id), t.opts.User, number)
	return t.report(describeReversal("Undone", undone), err)
}

func describeReversal(verb string, result paddock.Reversal) string {
	summary := review.Reversed(verb, result.Turn, result.Changes)
	return strings.Join(slices.Concat([]string{summary}, review.Git(result.Changes.Git), result.Warnings), "\n")
}

func (t *turn) report(success string, err error) (sdk.StopReason, error) {
	if err == nil {
		t.notify(success)
	}
	return sdk.StopReasonEndTurn, err
}

// reviewAndResume asks about an interrupt and resumes the run. It repeats until a
// run ends without an interrupt.
func (t *turn) reviewAndResume(pending *paddock.Interrupt) (stop sdk.StopReason, err error) {
	for pending != nil && err == nil {
		if pending = pending.For(t.opts.User, policy.Groups{}); waitsForOthers(pending) {
			t.notify(strings.Join(slices.Concat([]string{pending.Actions[0].Description}, review.Approvers(pending),
				[]string{"The thread is paused for its approvers. A new message withdraws the request."}), "\n"))
			return sdk.StopReasonEndTurn, nil
		}
		var decisions []paddock.Decision
		if decisions, err = t.review(pending); errors.Is(err, errUndecided) {
			return sdk.StopReasonCancelled, nil
		} else if errors.Is(err, errNeedsText) {
			t.notify("The agent asks this, and your next message is the answer:\n" + describeQuestion(pending.Actions[0]))
			return sdk.StopReasonEndTurn, nil
		} else if err != nil {
			return "", err
		}
		var run *paddock.Run
		run, err = t.resume(pending, decisions)
		if err == nil {
			stop, pending, err = t.watch(run)
		}
	}
	return stop, err
}

func (t *turn) watch(run *paddock.Run) (sdk.StopReason, *paddock.Interrupt, error) {
	for event, err := range run.Events(context.WithoutCancel(t.ctx)) {
		if err == nil { // Wait returns it too
			t.show(event)
		}
	}
	result, err := run.Wait()
	switch {
	case errors.Is(err, paddock.ErrLimit):
		t.notify(err.Error())
		return sdk.StopReasonMaxTurnRequests, nil, nil
	case errors.Is(err, llm.ErrRefused):
		t.notify(err.Error())
		return sdk.StopReasonRefusal, nil, nil
	case err == nil && result.Output != nil:
		t.send(sdk.UpdateAgentMessageText(fenced(string(result.Output))))
	case t.lastStop == llm.StopLength:
		return sdk.StopReasonMaxTokens, result.Interrupt, err
	}
	return sdk.StopReasonEndTurn, result.Interrupt, err
}

func (t *turn) showUsage() {
	thread, err := t.agent.Thread(t.ctx, string(t.id))
	if err != nil {
		return
	}
	if window := t.agent.Info().ModelOf(thread.Messages...).ContextWindow; window > 0 {
		t.send(sdk.SessionUpdate{UsageUpdate: &sdk.SessionUsageUpdate{Used: int64(thread.ContextTokens), Size: int64(window)}})
	}
}

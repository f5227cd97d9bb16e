package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/wire"
)

// requestedMode returns the mode in a run's context or its config.configurable, if
// either has one. Clients put what they like there, so the key has a prefix, and anything
// but text is ignored.
func requestedMode(request []byte) (paddock.Mode, error) {
	type settings struct {
		Mode string `json:"paddock_mode"`
	}
	var run struct {
		Context settings `json:"context"`
		Config  struct {
			Configurable settings `json:"configurable"`
		} `json:"config"`
	}
	_ = json.Unmarshal(request, &run)
	name := run.Context.Mode
	if other := run.Config.Configurable.Mode; name == "" {
		name = other
	} else if other != "" && other != name {
		return "", wire.Invalid(`the run's "context" and "config" name different modes: name the mode once`)
	}
	return paddock.ParseMode(name)
}

// setMode changes the thread's mode to the one in the "mode" parameter.
func (s *Server) setMode(in scope) error {
	mode := paddock.Mode(in.param("mode"))
	if mode == "" {
		return wire.Invalid(`name the "mode": default, plan or accept-edits`)
	}
	return in.done(s.edit(in, threadEdit{User: in.user.actor(), Mode: mode}))
}

// A sentMessage is a message for a thread's run. Instances pass it on as JSON.
type sentMessage struct {
	Origin string `json:"origin"` // of the thread
	User   string `json:"user"`
	Text   string `json:"text"`
}

// sendMessage passes a message to the thread's run, here or on another instance, for the
// model's next step. If no run takes it, nothing is stored, and the client sends it as a new run.
func (s *Server) sendMessage(in scope) error {
	var body struct {
		Text string `json:"text"`
	}
	if err := in.decode(&body); err != nil {
		return err
	}
	message := sentMessage{in.row.Origin, in.user.actor(), body.Text}
	err := s.deliverMessage(in.ctx, message)
	if errors.Is(err, queue.ErrNotRelayed) {
		err = s.relayMessage(in, message)
	}
	if errors.Is(err, queue.ErrNotRelayed) {
		return errorOf(http.StatusConflict, "no server is running the thread, so the message was not sent: send it as a new run")
	}
	return in.done(err)
}

// deliverMessage fails with [queue.ErrNotRelayed] if no run on this instance takes the message.
func (s *Server) deliverMessage(ctx context.Context, m sentMessage) error {
	if run, ok := s.running.Load(m.Origin); ok {
		if err := run.(*paddock.Run).Send(ctx, m.User, llm.Text(m.Text)); !errors.Is(err, paddock.ErrRunEnded) {
			return err
		}
	}
	return queue.ErrNotRelayed
}

func (s *Server) relayMessage(in scope, m sentMessage) error {
	answer, err := s.queue.Relay(in.ctx, in.row.ID, string(wire.JSON(m)))
	var outcome editOutcome
	if err == nil {
		err = json.Unmarshal([]byte(answer), &outcome)
	}
	if outcome.Busy {
		return queue.ErrNotRelayed
	} else if outcome.Status != 0 {
		return errorOf(outcome.Status, "%s", outcome.Text)
	}
	return err
}

// answerRelayed answers another instance's sentMessage or threadEdit.
func (s *Server) answerRelayed(ctx context.Context, agent, thread, request string) string {
	var m sentMessage
	if json.Unmarshal([]byte(request), &m) != nil || m.Origin == "" {
		return s.applyRelayed(ctx, agent, thread, request)
	}
	var outcome editOutcome
	if err := s.deliverMessage(ctx, m); err != nil {
		outcome = editOutcome{statusOf(err), err.Error(), errors.Is(err, queue.ErrNotRelayed)}
	}
	return string(wire.JSON(outcome))
}

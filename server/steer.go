package server

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/server/internal/wire"
)

// requestedMode returns the mode in a run's context or its config.configurable, if
// either has one. Clients put what they like there, so anything but text is ignored.
func requestedMode(context, config wire.Span) (paddock.Mode, error) {
	type settings struct {
		Mode string `json:"mode"`
	}
	var direct settings
	var nested struct {
		Configurable settings `json:"configurable"`
	}
	_, _ = json.Unmarshal(context, &direct), json.Unmarshal(config, &nested)
	name := direct.Mode
	if other := nested.Configurable.Mode; name == "" {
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

// sendMessage passes a message to the thread's run, for the model's next step. Only the
// instance that holds the thread can store it, so any other refuses, having stored
// nothing, and the client sends the message as a new run.
func (s *Server) sendMessage(in scope) error {
	var message struct {
		Text string `json:"text"`
	}
	if err := in.decode(&message); err != nil {
		return err
	}
	err := paddock.ErrRunEnded
	if run, ok := s.running.Load(in.row.Origin); ok {
		err = run.(*paddock.Run).Send(in.ctx, in.user.actor(), llm.Text(message.Text))
	}
	if errors.Is(err, paddock.ErrRunEnded) {
		return errorOf(http.StatusConflict, "this server is not running the thread, so the message was not sent: send it as a new run")
	}
	return in.done(err)
}

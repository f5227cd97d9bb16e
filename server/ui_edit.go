package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/wire"
)

// A threadEdit is a person's change that does not wait for the thread's run to end. It
// sets Mode, saves Path or revokes Grant. Instances pass it on as JSON.
type threadEdit struct {
	User    string       `json:"user"`
	Mode    paddock.Mode `json:"mode,omitempty"`
	Grant   string       `json:"grant,omitempty"`
	Path    string       `json:"path,omitempty"`
	Content []byte       `json:"content,omitempty"`
	Expect  string       `json:"expect,omitempty"`
}

func (e threadEdit) apply(ctx context.Context, agent *paddock.Agent, thread string) error {
	switch {
	case e.Mode != "":
		return agent.SetMode(ctx, thread, e.Mode, e.User)
	case e.Path == "":
		return agent.Revoke(ctx, thread, e.Grant, e.User)
	}
	return agent.Save(gate.WithExactNames(ctx), thread, e.User, e.Path, e.Content, e.Expect)
}

// An editOutcome is one instance's answer to another's threadEdit. Status is zero for a success.
type editOutcome struct {
	Status int    `json:"status,omitempty"`
	Text   string `json:"text,omitempty"`
	Busy   bool   `json:"busy,omitempty"`
}

// editPolls is how many polls an edit waits for a thread whose holder it cannot reach,
// as while a run starts or moves to another instance.
const editPolls = 10

// edit applies an edit here, or on the instance that runs the thread.
func (s *Server) edit(in scope, e threadEdit) error {
	for deadline := time.Now().Add(editPolls * pollInterval); ; {
		err := e.apply(in.ctx, in.agent, in.row.ID)
		if errors.Is(err, paddock.ErrBusy) {
			err = s.relayEdit(in, e)
		}
		if !errors.Is(err, queue.ErrNotRelayed) {
			return err
		}
		if time.Now().After(deadline) {
			return errorOf(http.StatusConflict, "another program, such as the command line, is running this thread: try again when it pauses or ends")
		}
		select {
		case <-in.ctx.Done():
			return context.Cause(in.ctx)
		case <-time.After(pollInterval / 10):
		}
	}
}

func (s *Server) relayEdit(in scope, e threadEdit) error {
	answer, err := s.queue.Relay(in.ctx, in.row.ID, string(wire.JSON(e)))
	var outcome editOutcome
	if err == nil {
		err = json.Unmarshal([]byte(answer), &outcome)
	}
	switch {
	case outcome.Busy:
		return queue.ErrNotRelayed
	case outcome.Status != 0:
		return errorOf(outcome.Status, "%s", outcome.Text)
	}
	return err
}

// applyRelayed implements [queue.Config.Relayed]. The other instance has checked the user's access.
func (s *Server) applyRelayed(ctx context.Context, agent, thread, request string) string {
	var e threadEdit
	err := json.Unmarshal([]byte(request), &e)
	if err == nil {
		err = e.apply(storage.WithActor(ctx, User{Name: e.User}.actor()), s.agents[agent], thread)
	}
	var outcome editOutcome
	if err != nil {
		outcome = editOutcome{statusOf(err), err.Error(), errors.Is(err, paddock.ErrBusy)}
	}
	return string(wire.JSON(outcome))
}

func (s *Server) revokeGrant(in scope) error {
	return in.done(s.edit(in, threadEdit{User: in.user.actor(), Grant: in.param("grant")}))
}

// saveFile writes a file if it still has the hash in the "expect" parameter. If that is
// empty, the file must not exist.
func (s *Server) saveFile(in scope) error {
	path, err := in.path()
	if err != nil {
		return err
	} else if !utf8.ValidString(path) {
		return wire.Invalid("%s", ruleNameNotUTF8)
	}
	content, err := in.body()
	if err != nil {
		return err
	}
	return in.done(s.edit(in, threadEdit{User: in.user.Name, Path: path, Content: content, Expect: in.param("expect")}))
}

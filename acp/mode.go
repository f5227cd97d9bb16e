package acp

import (
	"cmp"
	"context"
	"errors"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
)

func modeState(current paddock.Mode) *sdk.SessionModeState {
	offer := func(mode paddock.Mode, name, description string) sdk.SessionMode {
		return sdk.SessionMode{Id: sdk.SessionModeId(mode), Name: name, Description: &description}
	}
	return &sdk.SessionModeState{CurrentModeId: sdk.SessionModeId(cmp.Or(current, paddock.ModeDefault)), AvailableModes: []sdk.SessionMode{
		offer(paddock.ModeDefault, "Default", "The rules apply as they are written"),
		offer(paddock.ModePlan, "Plan", "The agent reads and runs commands, but no write is kept except its plan"),
		offer(paddock.ModeAcceptEdits, "Accept edits", "The rules that are marked accept_edits do not ask"),
	}}
}

// SetSessionMode does not wait for the session's turn, since a mode applies at once.
func (s *server) SetSessionMode(ctx context.Context, req sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	session, err := s.find(req.SessionId)
	if err == nil {
		err = session.setMode(ctx, paddock.Mode(req.ModeId))
	}
	return sdk.SetSessionModeResponse{}, protocolError(err)
}

func (s *session) setMode(ctx context.Context, mode paddock.Mode) error {
	if mode == "" {
		return requestError(codeInvalid, "the request names no mode: use one of the session's availableModes")
	}
	s.starting.Lock()
	defer s.starting.Unlock()
	err := s.agent.SetMode(ctx, string(s.id), mode, s.opts.User)
	if errors.Is(err, paddock.ErrNotFound) {
		s.firstMode, err = mode, nil
	} else if err == nil { // a refused prompt creates the thread, but stores no mode
		s.firstMode = ""
	}
	return err
}

// start starts a run. The first one also stores the mode that the editor has chosen.
func (t *turn) start(request paddock.Request) (*paddock.Run, error) {
	t.starting.Lock()
	defer t.starting.Unlock()
	request.Mode = t.firstMode
	run, err := t.agent.Start(t.ctx, request)
	if err == nil {
		t.firstMode = ""
	}
	return run, err
}

func (t *turn) resume(pending *paddock.Interrupt, decisions []paddock.Decision) (*paddock.Run, error) {
	t.starting.Lock()
	defer t.starting.Unlock()
	return t.agent.Resume(t.ctx, paddock.Answer{Thread: string(t.id), Interrupt: pending.ID, Decisions: decisions, User: t.opts.User})
}

func (t *turn) showMode(mode paddock.Mode) {
	t.send(sdk.SessionUpdate{CurrentModeUpdate: &sdk.SessionCurrentModeUpdate{CurrentModeId: sdk.SessionModeId(mode)}})
}

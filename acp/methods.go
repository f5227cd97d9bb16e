package acp

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"github.com/paddock/paddock"
)

const listPage = 100

func (s *server) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "paddock", Title: new("Paddock"), Version: s.opts.Version},
		AuthMethods:     []sdk.AuthMethod{},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			PromptCapabilities: sdk.PromptCapabilities{Image: s.agent.Info().Model.Images, EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{
				List: &sdk.SessionListCapabilities{}, Close: &sdk.SessionCloseCapabilities{},
			},
		},
	}, nil
}

// NewSession stores nothing: editors open many sessions that never get a prompt.
func (s *server) NewSession(ctx context.Context, req sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	session, err := s.open(sdk.SessionId(uuid.NewString()), req.Cwd, len(req.McpServers))
	if err != nil {
		return sdk.NewSessionResponse{}, err
	}
	session.firstMode = s.opts.Mode
	afterAnswer(ctx, session.offerCommands)
	return sdk.NewSessionResponse{SessionId: session.id, Modes: modeState(s.opts.Mode)}, nil
}

func (s *server) LoadSession(ctx context.Context, req sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	if _, err := s.agent.Thread(ctx, string(req.SessionId)); err != nil {
		return sdk.LoadSessionResponse{}, protocolError(err)
	}
	session, err := s.open(req.SessionId, req.Cwd, len(req.McpServers))
	if err != nil {
		return sdk.LoadSessionResponse{}, err
	}
	// The turn outlives the request, because an editor does not show an approval
	// request until it has loaded the session.
	t, err := session.begin(context.WithoutCancel(ctx))
	if err != nil {
		return sdk.LoadSessionResponse{}, protocolError(err)
	}
	thread, err := s.agent.Thread(ctx, string(req.SessionId)) // an earlier turn may have added to it
	if err != nil {
		t.end()
		return sdk.LoadSessionResponse{}, protocolError(err)
	}
	t.replay(thread)
	afterAnswer(ctx, func() {
		defer t.end()
		session.offerCommands()
		if thread.Interrupt == nil {
			return
		}
		if _, err := t.reviewAndResume(thread.Interrupt); err != nil && t.asking.Err() == nil {
			t.notify("The run failed: " + err.Error())
		}
	})
	return sdk.LoadSessionResponse{Modes: modeState(thread.Mode)}, nil
}

// afterAnswer calls f after a request has been answered. The SDK cancels the
// request's context at that point.
func afterAnswer(request context.Context, f func()) { context.AfterFunc(request, f) }

func (s *server) open(id sdk.SessionId, cwd string, mcpServers int) (*session, error) {
	if err := s.mounts.checkFolder(cwd); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions == nil {
		return nil, errClosed
	}
	if s.sessions[id] == nil {
		notices := s.agent.Info().Warnings
		if mcpServers > 0 {
			notices = append(notices[:len(notices):len(notices)],
				"The editor's MCP servers are not connected. To use one, add it to mcp_servers in the agent's configuration.")
		}
		s.sessions[id] = &session{server: s, id: id, notices: notices, calls: map[string]*call{}}
	}
	return s.sessions[id], nil
}

func (s *server) find(id sdk.SessionId) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.sessions[id]; session != nil {
		return session, nil
	}
	return nil, requestError(codeNotFound, "the session %q is not open: create or load it first", id)
}

func (s *server) Prompt(ctx context.Context, req sdk.PromptRequest) (sdk.PromptResponse, error) {
	session, err := s.find(req.SessionId)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	t, err := session.begin(ctx)
	if err != nil {
		return sdk.PromptResponse{}, protocolError(err)
	}
	defer t.end()
	stop, err := t.prompt(req.Prompt)
	if t.ctx.Err() != nil { // errors caused by cancelling are not reported to the editor
		stop, err = sdk.StopReasonCancelled, nil
	}
	return sdk.PromptResponse{StopReason: stop}, protocolError(err)
}

func (s *server) Cancel(_ context.Context, req sdk.CancelNotification) error {
	session, err := s.find(req.SessionId)
	if err == nil {
		session.cancel()
	}
	return err
}

func (s *server) CloseSession(_ context.Context, req sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	session, err := s.find(req.SessionId)
	if err != nil {
		return sdk.CloseSessionResponse{}, err
	}
	session.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, req.SessionId)
	return sdk.CloseSessionResponse{}, nil
}

func (s *server) ListSessions(ctx context.Context, req sdk.ListSessionsRequest) (sdk.ListSessionsResponse, error) {
	list := sdk.ListSessionsResponse{Sessions: []sdk.SessionInfo{}}
	here, err := os.Getwd()
	if err != nil {
		return list, protocolError(err)
	}
	cwd := *cmp.Or(req.Cwd, new(cmp.Or(s.mounts.project(), here)))
	if s.mounts.checkFolder(cwd) != nil {
		return list, nil
	}
	offset, err := strconv.Atoi(*cmp.Or(req.Cursor, new("0")))
	if err != nil || offset < 0 {
		return list, requestError(codeInvalid, "the cursor did not come from an earlier page")
	}
	threads, err := s.agent.Threads(ctx, paddock.ThreadQuery{Offset: offset, Limit: listPage})
	for _, thread := range threads {
		list.Sessions = append(list.Sessions, sdk.SessionInfo{
			SessionId: sdk.SessionId(thread.ID), Cwd: cwd, Title: &thread.Title, UpdatedAt: new(thread.Updated.Format(time.RFC3339)),
		})
	}
	if len(threads) == listPage {
		list.NextCursor = new(fmt.Sprint(offset + listPage))
	}
	return list, protocolError(err)
}

// The methods below belong to capabilities that Initialize does not advertise.

func (*server) Authenticate(context.Context, sdk.AuthenticateRequest) (sdk.AuthenticateResponse, error) {
	return sdk.AuthenticateResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodAuthenticate)
}

func (*server) Logout(context.Context, sdk.LogoutRequest) (sdk.LogoutResponse, error) {
	return sdk.LogoutResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (*server) DeleteSession(context.Context, sdk.DeleteSessionRequest) (sdk.DeleteSessionResponse, error) {
	return sdk.DeleteSessionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

func (*server) ResumeSession(context.Context, sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	return sdk.ResumeSessionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionResume)
}

func (*server) SetSessionConfigOption(context.Context, sdk.SetSessionConfigOptionRequest) (sdk.SetSessionConfigOptionResponse, error) {
	return sdk.SetSessionConfigOptionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetConfigOption)
}

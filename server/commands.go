package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/server/internal/stream"
	"github.com/paddock/paddock/server/internal/wire"
)

// commandParams holds the parameters of every command of the commands protocol.
type commandParams struct {
	Assistant string          `json:"assistant_id"`
	Input     json.RawMessage `json:"input"`
	Config    json.RawMessage `json:"config"`
	Metadata  json.RawMessage `json:"metadata"`
	Strategy  string          `json:"multitask_strategy"`

	response
	Responses []response      `json:"responses"`
	Update    json.RawMessage `json:"update"`
	Goto      json.RawMessage `json:"goto"`

	Namespace  []string `json:"namespace"`
	Keys       []string `json:"keys"`
	Limit      int      `json:"limit"`
	Before     string   `json:"before"`
	Checkpoint string   `json:"checkpoint_id"`
}

type response struct {
	Interrupt string          `json:"interrupt_id"`
	Response  json.RawMessage `json:"response"`
}

// A commandError carries one of the protocol's error codes.
type commandError struct {
	code string
	error
}

// runCommand executes a command. The protocol reports a refused command with the status 200.
func (s *Server) runCommand(c *call) error {
	var command struct {
		ID     *int64          `json:"id"`
		Method string          `json:"method"`
		Params json.RawMessage `json:"params"`
	}
	if err := c.decode(&command); err != nil {
		return err
	}
	id := c.r.PathValue("thread")
	_, fresh, err := s.queue.Positions(c.ctx, id)
	if err != nil {
		return err
	}
	var result wire.Object
	var params commandParams
	if err = decode(command.Params, &params); err == nil {
		result, err = s.dispatch(c, command.Method, params)
	}
	if err == nil {
		meta := wire.Object{"thread_id": id, "applied_through_seq": stream.FrameID(fresh) - 1}
		return c.reply(wire.Object{"type": "success", "id": command.ID, "result": result, "meta": meta})
	}

	var code string
	if own, ok := errors.AsType[commandError](err); ok {
		code = own.code
	} else if status := statusOf(err); status == http.StatusForbidden {
		code = "permission_denied"
	} else if status < http.StatusTooManyRequests {
		code = "invalid_argument"
	} else {
		return err
	}
	return c.reply(wire.Object{"type": "error", "id": command.ID, "error": code, "message": err.Error()})
}

func (s *Server) dispatch(c *call, method string, params commandParams) (wire.Object, error) {
	handlers := map[string]func(*call, storage.Thread, commandParams) (wire.Object, error){
		"input.respond":         s.respond,
		"state.get":             s.commandState,
		"state.fork":            s.fork,
		"state.listCheckpoints": s.listCheckpoints,
		"agent.getTree":         s.agentTree,
	}
	switch {
	case method == "run.start":
		return s.startRun(c, params, wire.Object{"input": params.Input, "if_not_exists": "create", "multitask_strategy": params.Strategy})
	case method == "input.inject":
		return nil, commandError{"not_supported", unsupported(method, "send the message with run.start")}
	case strings.HasPrefix(method, "subscription."):
		return nil, commandError{"not_supported", unsupported(method, "open a stream at stream/events")}
	case handlers[method] == nil:
		return nil, commandError{"unknown_command", wire.Invalid("there is no command %.40q", method)}
	}
	row, err := s.thread(c, toView)
	if errors.Is(err, paddock.ErrNotFound) {
		return nil, commandError{"no_such_run", err}
	} else if err != nil {
		return nil, err
	}
	return handlers[method](c, row, params)
}

// startRun converts a command to a classic run request and submits it.
func (s *Server) startRun(c *call, params commandParams, request wire.Object) (wire.Object, error) {
	request["assistant_id"], request["config"], request["metadata"] = params.Assistant, params.Config, params.Metadata
	req, err := parseRunRequest(wire.JSON(request))
	if err != nil {
		return nil, err
	}
	run, err := s.submit(c.ctx, c.user, c.r.PathValue("thread"), req)
	if err != nil {
		return nil, err
	}
	return wire.Object{"run_id": run.ID, "thread_id": run.Thread}, nil
}

func (s *Server) respond(c *call, row storage.Thread, params commandParams) (wire.Object, error) {
	thread, agent, err := s.snapshot(c.ctx, row, 0)
	if err != nil {
		return nil, err
	}
	if len(params.Responses) == 0 {
		params.Responses = []response{params.response}
	}
	answer := params.Responses[0]
	if len(params.Responses) > 1 || thread.Interrupt == nil || thread.Interrupt.ID != answer.Interrupt {
		return nil, commandError{"no_such_interrupt", wire.Invalid("thread %q does not wait on that interrupt, or not on it alone: fetch its state to see what it waits for", row.ID)}
	}
	if _, err := paddock.ParseDecisions(answer.Response); err != nil {
		return nil, err
	}
	params.Assistant = s.assistantOf(c, row, agent)
	return s.startRun(c, params, wire.Object{
		"command": wire.Object{"resume": wire.Object{answer.Interrupt: answer.Response}, "update": params.Update, "goto": params.Goto},
	})
}

// assistantOf returns the assistant to continue a thread with.
func (s *Server) assistantOf(c *call, row storage.Thread, agent *paddock.Agent) string {
	last, _ := row.Metadata["assistant_id"].(string)
	if assistant, err := s.assistant(c.ctx, c.user, last); err == nil && assistant.Graph == agent.Info().Name {
		return last
	}
	return agent.Info().Name
}

func (s *Server) fork(c *call, row storage.Thread, params commandParams) (wire.Object, error) {
	if position, err := (checkpointRef{ID: params.Checkpoint}).position(row); position == 0 {
		return nil, commandError{"no_such_checkpoint", cmp.Or(err, wire.Invalid(`a fork needs a "checkpoint_id"`))}
	}
	agent, err := s.agentOf(c.ctx, row)
	if err != nil {
		return nil, err
	}
	params.Assistant = s.assistantOf(c, row, agent)
	return s.startRun(c, params, wire.Object{"input": params.Input, "checkpoint_id": params.Checkpoint})
}

func (s *Server) commandState(c *call, row storage.Thread, params commandParams) (wire.Object, error) {
	state, err := s.stateAt(c.ctx, row, checkpointRef{Checkpoint: &wire.Checkpoint{Namespace: strings.Join(params.Namespace, "|")}})
	if statusOf(err) == http.StatusNotFound {
		return nil, commandError{"no_such_namespace", err}
	} else if err != nil {
		return nil, err
	}
	var values map[string]json.RawMessage
	if err := json.Unmarshal(state.Values, &values); err != nil {
		return nil, err
	}
	maps.DeleteFunc(values, func(key string, _ json.RawMessage) bool {
		return params.Keys != nil && !slices.Contains(params.Keys, key)
	})
	result := wire.Object{"values": values}
	if state.Checkpoint != nil {
		result["checkpoint"] = wire.Object{"id": state.Checkpoint.ID, "ns": state.Checkpoint.Namespace}
	}
	return result, nil
}

func (s *Server) listCheckpoints(c *call, row storage.Thread, params commandParams) (wire.Object, error) {
	l := listing{Limit: params.Limit}
	before, err := wire.ParseCheckpoint(params.Before)
	if err = cmp.Or(err, l.validate()); err != nil {
		return nil, err
	}
	threads, err := s.cfg.Agents[0].History(c.ctx, row.ID, before, l.Limit)
	checkpoints := []wire.Object{}
	for _, thread := range threads {
		checkpoints = append(checkpoints, wire.Object{"id": wire.CheckpointID(thread.Checkpoint), "timestamp": thread.Time, "step": thread.Checkpoint})
	}
	return wire.Object{"checkpoints": checkpoints}, err
}

func (s *Server) agentTree(c *call, row storage.Thread, _ commandParams) (wire.Object, error) {
	thread, agent, err := s.snapshot(c.ctx, row, 0)
	if err != nil {
		return nil, err
	}
	status, err := s.statusOfThread(c.ctx, row)
	state := map[paddock.ThreadStatus]string{
		paddock.ThreadIdle: "completed", paddock.ThreadBusy: "running", paddock.ThreadInterrupted: "interrupted", paddock.ThreadFailed: "failed",
	}[status]
	children := []wire.Object{}
	for _, task := range thread.Tasks {
		child := wire.Object{"namespace": []string{wire.Namespace(task.ID)}, "graph_name": task.Subagent, "status": state}
		// A background task's call has its result while the task may still wait for approval.
		if _, finished := thread.Verdicts[task.ID]; finished && (thread.Interrupt == nil || thread.Interrupt.Task != task.ID) {
			child["status"] = "completed"
		}
		children = append(children, child)
	}
	return wire.Object{"tree": wire.Object{"namespace": []string{}, "graph_name": agent.Info().Name, "status": state, "children": children}}, err
}

// streamEvents replays a thread's latest run, or all since a given event, and then follows future runs.
func (s *Server) streamEvents(c *call) error {
	var request struct {
		stream.Filter
		Since *int64 `json:"since"`
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	if err := request.Check(); err != nil {
		return err
	}
	// Clients choose a thread's id, and may listen before their first run creates the thread.
	id := c.r.PathValue("thread")
	if row, err := s.db.Thread(c.ctx, id); err == nil {
		if err := s.permit(c.ctx, c.user, row, toView); err != nil {
			return err
		}
	} else if !errors.Is(err, storage.ErrNotFound) {
		return err
	}
	after := int64(-1)
	from, _, err := s.queue.Positions(c.ctx, id)
	if err != nil {
		return err
	}
	if request.Since != nil {
		after = max(*request.Since, 0)
		from = stream.EventID(after)
	}
	out := stream.NewWriter(c.w, eventStream, c.limits.SlowClient)
	return s.followThread(c, from, out, stream.Commands(out, s.source(id, after), request.Filter))
}

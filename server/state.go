package server

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	threadlog "github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/server/internal/wire"
)

// A checkpointRef names a checkpoint in any of the ways that clients do.
type checkpointRef struct {
	ID         string           `json:"checkpoint_id"`
	Checkpoint *wire.Checkpoint `json:"checkpoint"`
	Config     struct {
		Configurable struct {
			ID string `json:"checkpoint_id"`
		} `json:"configurable"`
	} `json:"config"`
}

// position returns the checkpoint's place in a thread's log, or zero if none is named.
func (ref checkpointRef) position(row storage.Thread) (int64, error) {
	id := cmp.Or(ref.ID, ref.Config.Configurable.ID)
	if ref.Checkpoint != nil {
		id = cmp.Or(ref.Checkpoint.ID, id)
	}
	position, err := wire.ParseCheckpoint(id)
	if position > row.Head {
		return 0, errorOf(http.StatusNotFound, "thread %q has no checkpoint %s", row.ID, id)
	}
	return position, err
}

// task returns the id of the subagent's task call that the checkpoint's namespace names.
// The id is empty for the main conversation.
func (ref checkpointRef) task(thread *paddock.Thread) (task string, found bool) {
	if ref.Checkpoint == nil || ref.Checkpoint.Namespace == "" {
		return "", true
	}
	at := slices.IndexFunc(thread.Tasks, func(task paddock.Task) bool { return wire.Namespace(task.ID) == ref.Checkpoint.Namespace })
	if at < 0 {
		return "", false
	}
	return thread.Tasks[at].ID, true
}

func readerOf(agent *paddock.Agent, thread *paddock.Thread) *wire.Reader {
	return &wire.Reader{Agent: agent, Thread: thread.ID, Owner: thread.Owner}
}

// valuesOf encodes a conversation's state, with an interrupt unless that is nil.
func valuesOf(ctx context.Context, agent *paddock.Agent, thread *paddock.Thread, task string, interrupt json.RawMessage) (json.RawMessage, error) {
	reader := readerOf(agent, thread)
	defer reader.Close()
	return wire.NewValues(reader, thread).Append(ctx, nil, task, interrupt)
}

// applyRunStatus makes a thread's latest state agree with the queue. It hides the
// interrupt while a run is unfinished, so that nobody is asked a question that is already
// being answered.
func (s *Server) applyRunStatus(ctx context.Context, row storage.Thread, thread *paddock.Thread) error {
	if thread.Checkpoint < row.Head {
		return nil
	}
	current, err := s.queue.Current(ctx, row.ID)
	if current != nil && !current.Status.Ended() {
		thread.Interrupt, thread.Unfinished = nil, true
	}
	return err
}

func (s *Server) getState(c *call) error {
	ref := checkpointRef{ID: c.r.PathValue("checkpoint")}
	if err := c.decode(&ref); err != nil {
		return err
	}
	row, err := s.thread(c, toView)
	if err != nil {
		return err
	}
	state, err := s.stateAt(c.ctx, row, ref)
	if err != nil {
		return err
	}
	return c.reply(state)
}

func (s *Server) stateAt(ctx context.Context, row storage.Thread, ref checkpointRef) (state wire.State, err error) {
	position, err := ref.position(row)
	if err != nil {
		return state, err
	}
	thread, agent, err := s.snapshot(ctx, row, position)
	if err != nil {
		return state, err
	}
	task, found := ref.task(thread)
	if !found {
		return state, errorOf(http.StatusNotFound, "thread %q has no subagent under %.100q", row.ID, ref.Checkpoint.Namespace)
	}
	if err := s.applyRunStatus(ctx, row, thread); err != nil {
		return state, err
	}
	if state = wire.NewState(thread, task); thread.Checkpoint > 0 {
		state.Values, err = valuesOf(ctx, agent, thread, task, nil)
	}
	return state, err
}

func (s *Server) updateState(c *call) error {
	var request struct {
		checkpointRef
		Values json.RawMessage `json:"values"`
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	row, err := s.thread(c, toChange)
	if err != nil {
		return err
	}
	input, err := wire.ParseInput(request.Values)
	if err != nil {
		return err
	}
	from, err := request.position(row)
	if err != nil {
		return err
	}
	if current, err := s.queue.Current(c.ctx, row.ID); err != nil {
		return err
	} else if current != nil && !current.Status.Ended() {
		return errorOf(http.StatusConflict, "thread %q has a run in progress: wait for it to end, or cancel it", row.ID)
	}
	position, err := s.update(c.ctx, nil, row, from, input)
	if err != nil {
		return err
	}
	checkpoint := wire.NewCheckpoint(row.ID, "", position)
	return c.reply(wire.Object{"checkpoint": checkpoint, "configurable": checkpoint, "checkpoint_id": checkpoint.ID})
}

// update applies a client's values to a thread through an agent's gate. A nil
// agent means the one that ran the thread last.
func (s *Server) update(ctx context.Context, agent *paddock.Agent, row storage.Thread, from int64, input wire.Input) (int64, error) {
	thread, last, err := s.snapshot(ctx, row, from)
	if err != nil {
		return 0, err
	}
	// Clients send back every file as the thread last wrote it, which must not undo later work on a disk.
	files := maps.Clone(input.Files)
	for path, content := range files {
		if _, err := rules.Clean(path); err != nil {
			return 0, wire.Invalid("%v", err)
		}
		if known, ok := thread.Files[path]; ok && content != nil && known.Hash == threadlog.Hash(string(content)) {
			delete(files, path)
		}
	}
	return cmp.Or(agent, last).Update(ctx, paddock.Update{
		Thread: row.ID, User: row.Owner, From: from, Messages: input.Messages, Files: files, Todos: input.Todos,
	})
}

func (s *Server) getHistory(c *call) error {
	var request struct {
		checkpointRef
		Limit    int             `json:"limit"`
		Before   json.RawMessage `json:"before"`
		Metadata wire.Object     `json:"metadata"`
	}
	l, err := c.listing()
	if err != nil {
		return err
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	l.Limit = cmp.Or(request.Limit, l.Limit)
	row, err := s.thread(c, toView)
	if err = cmp.Or(err, l.validate()); err != nil {
		return err
	}
	before, err := parseBefore(request.Before, c.r.URL.Query().Get("before"))
	if err != nil {
		return err
	}
	if last, err := request.position(row); err != nil {
		return err
	} else if last > 0 && (before == 0 || last < before) {
		before = last + 1
	}
	states, err := s.history(c.ctx, row, request.checkpointRef, before, l.Limit, request.Metadata)
	if err != nil {
		return err
	}
	return c.reply(wire.List(states))
}

// parseBefore reads a checkpoint's id, a checkpoint, or a config that holds one.
func parseBefore(data json.RawMessage, id string) (int64, error) {
	var before struct {
		wire.Checkpoint
		Configurable wire.Checkpoint `json:"configurable"`
	}
	if json.Unmarshal(data, &id) != nil {
		if err := decode(data, &before); err != nil {
			return 0, err
		}
	}
	return wire.ParseCheckpoint(cmp.Or(before.ID, before.Configurable.ID, id))
}

func (s *Server) history(ctx context.Context, row storage.Thread, ref checkpointRef, before int64, limit int, metadata wire.Object) ([]wire.State, error) {
	agent, err := s.agentOf(ctx, row)
	if err != nil {
		return nil, err
	}
	reader := &wire.Reader{Agent: agent, Thread: row.ID, Owner: row.Owner}
	defer reader.Close()
	var states []wire.State
	newer, size := wire.NewValues(reader, nil), 0
	children := map[int64][]*llm.Message{} // the messages of each checkpoint's latest child
	if before > 0 && before <= row.Head {
		if child, err := agent.ThreadAt(ctx, row.ID, before); err == nil { // otherwise before is only a bound, not a checkpoint
			children[child.Parent] = child.Messages
		}
	}
	for len(states) < limit && size < maxPageBytes {
		threads, err := agent.History(ctx, row.ID, before, min(limit-len(states), defaultLimit))
		if err != nil || len(threads) == 0 {
			return states, err
		}
		for _, thread := range threads {
			before = thread.Checkpoint
			task, found := ref.task(thread)
			if !found {
				return states, nil
			}
			if err := s.applyRunStatus(ctx, row, thread); err != nil {
				return nil, err
			}
			state := wire.NewState(thread, task)
			if next := children[thread.Checkpoint]; task == "" && len(next) > len(thread.Messages) {
				state.AddResults(next[len(thread.Messages):])
			}
			if delete(children, thread.Checkpoint); children[thread.Parent] == nil {
				children[thread.Parent] = thread.Messages
			}
			var has wire.Object
			if len(metadata) > 0 && (json.Unmarshal(wire.JSON(state.Metadata), &has) != nil || !hasFields(has, metadata)) {
				continue
			}
			values := wire.NewValues(reader, thread)
			values.ReuseFiles(newer)
			if state.Values, err = values.Append(ctx, nil, task, nil); err != nil {
				return nil, err
			}
			if states, newer, size = append(states, state), values, size+len(state.Values); size >= maxPageBytes {
				break
			}
		}
	}
	return states, nil
}

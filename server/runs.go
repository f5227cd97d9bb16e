package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/wire"
)

const maxBatch = 100

func (s *Server) describeRun(c *call, run *queue.Run) wire.Object {
	var request struct{ Metadata wire.Object }
	_ = json.Unmarshal(run.Request, &request) // validated when it was received
	metadata := wire.Map(request.Metadata)
	metadata["graph_id"], metadata["assistant_id"] = run.Agent, run.Assistant
	object := wire.Object{
		"run_id": run.ID, "thread_id": run.Thread, "assistant_id": run.Assistant, "status": run.Status, "metadata": metadata,
		"kwargs": s.maskRequest(c, run.Agent, run.Request), "multitask_strategy": run.Strategy, "created_at": run.Created, "updated_at": run.Updated,
	}
	if run.Error != "" {
		object["error"] = run.Error
	}
	return object
}

func pathOf(run *queue.Run) string {
	return "/threads/" + url.PathEscape(run.Thread) + "/runs/" + run.ID
}

// accept queues the run that a call asks for.
func (s *Server) accept(c *call) (*queue.Run, *runRequest, error) {
	data, err := c.jsonBody()
	if err != nil {
		return nil, nil, err
	}
	req, err := parseRunRequest(data)
	if err != nil {
		return nil, nil, err
	}
	run, err := s.submit(c.ctx, c.user, c.r.PathValue("thread"), req)
	if err == nil {
		c.w.Header().Set("Content-Location", pathOf(run))
	}
	return run, req, err
}

func (s *Server) createRun(c *call) error {
	run, _, err := s.accept(c)
	if err != nil {
		return err
	}
	run.Status = queue.Pending // clients expect a new run to be pending, even if it has started
	return c.reply(s.describeRun(c, run))
}

func (s *Server) createRuns(c *call) error {
	var batch []json.RawMessage
	if err := c.decode(&batch); err != nil {
		return err
	}
	if len(batch) == 0 || len(batch) > maxBatch {
		return wire.Invalid("a batch is a list of 1 to %d runs", maxBatch)
	}
	var requests []*runRequest
	for i, data := range batch {
		req, err := parseRunRequest(data)
		if err == nil {
			_, err = s.assistant(c.ctx, c.user, req.Assistant)
		}
		if err == nil {
			err = req.checkForNewThread()
		}
		if err != nil {
			return fmt.Errorf("run %d: %w", i+1, err)
		}
		requests = append(requests, req)
	}
	var runs []wire.Object
	for i, req := range requests {
		run, err := s.submit(c.ctx, c.user, "", req)
		if err != nil && i > 0 { // use a status that clients do not retry, or the earlier runs would run twice
			return errorOf(http.StatusConflict, "the first %d runs were accepted, and the rest were not: %v", i, err)
		} else if err != nil {
			return err
		}
		runs = append(runs, s.describeRun(c, run))
	}
	return c.reply(runs)
}

func (s *Server) listRuns(c *call) error {
	row, err := s.thread(c, toView)
	if err != nil {
		return err
	}
	l, err := c.listing()
	status := queue.Status(c.r.URL.Query().Get("status"))
	if err = cmp.Or(err, oneOf("status", status, queue.Pending, queue.Running, queue.Succeeded, queue.Failed, queue.Cancelled, "timeout")); err != nil {
		return err
	}
	runs, err := s.queue.Runs(c.ctx, row.ID, status, l.Offset, l.Limit)
	if err != nil {
		return err
	}
	var objects []wire.Object
	for _, run := range runs {
		objects = append(objects, s.describeRun(c, run))
	}
	return c.reply(l.pick(objects))
}

func (s *Server) getRun(c *call) error {
	run, err := s.run(c, toView)
	if err != nil {
		return err
	}
	return c.reply(s.describeRun(c, run))
}

func (s *Server) deleteRun(c *call) error {
	run, err := s.run(c, toChange)
	if err != nil {
		return err
	}
	if !run.Status.Ended() {
		return errorOf(http.StatusConflict, "run %s has not ended: cancel it first", run.ID)
	}
	return c.done(s.queue.Delete(c.ctx, run))
}

func (c *call) cancelAction() (queue.Strategy, error) {
	action := queue.Strategy(c.r.URL.Query().Get("action"))
	return cmp.Or(action, queue.Interrupt), oneOf("action", action, queue.Interrupt, queue.Rollback)
}

func (s *Server) cancelRun(c *call) error {
	run, err := s.run(c, toChange)
	if err != nil {
		return err
	}
	action, err := c.cancelAction()
	if err != nil {
		return err
	}
	if run.Owner != c.user.Name && action == queue.Rollback {
		return errorOf(http.StatusForbidden, "a reviewer may stop the run that they resumed, but not roll it back")
	}
	if err := s.queue.Cancel(c.ctx, run, action); err != nil {
		return err
	}
	if !c.flag("wait") {
		c.w.WriteHeader(http.StatusAccepted)
		return nil
	}
	_, err = s.queue.Wait(c.ctx, run, nil, nil)
	return c.done(err)
}

func (s *Server) cancelRuns(c *call) error {
	var request struct {
		Thread string       `json:"thread_id"`
		IDs    []string     `json:"run_ids"`
		Status queue.Status `json:"status"`
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	action, err := c.cancelAction()
	if err = cmp.Or(err, oneOf("status", request.Status, queue.Pending, queue.Running, "all")); err != nil {
		return err
	}
	if request.Status == "" && (request.Thread == "" || len(request.IDs) == 0) {
		return wire.Invalid(`give a "status", or a "thread_id" and "run_ids"`)
	}
	if request.Thread != "" {
		if _, err := s.threadFor(c.ctx, c.user, request.Thread, toChange); err != nil {
			return err
		}
	}
	runs, err := s.queue.Unfinished(c.ctx, c.user.Name, request.Thread)
	if err != nil {
		return err
	}
	// Cancel pending runs first. Otherwise one would start as soon as the running run is cancelled.
	slices.SortFunc(runs, func(a, b *queue.Run) int { return cmp.Compare(a.Status, b.Status) })
	for _, run := range runs {
		if len(request.IDs) > 0 && !slices.Contains(request.IDs, run.ID) || !slices.Contains([]queue.Status{"", "all", run.Status}, request.Status) {
			continue
		}
		if err := s.queue.Cancel(c.ctx, run, action); err != nil && !errors.Is(err, paddock.ErrNotFound) {
			return err
		}
	}
	return c.done(nil)
}

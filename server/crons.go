package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/wire"
)

// cronSettings holds the fields of a cron's request that configure the cron rather than its runs.
type cronSettings struct {
	Schedule       string      `json:"schedule"`
	Timezone       string      `json:"timezone"`
	Until          string      `json:"end_time"`
	Enabled        *bool       `json:"enabled"`
	OnRunCompleted string      `json:"on_run_completed"`
	Metadata       wire.Object `json:"metadata"`
}

func settingsOf(cron *queue.Cron) (settings cronSettings) {
	_ = json.Unmarshal(cron.Request, &settings) // validated when it was received
	return settings
}

func (s *Server) describeCron(c *call, cron *queue.Cron) wire.Object {
	settings := settingsOf(cron)
	if cron.Thread == "" {
		settings.OnRunCompleted = cmp.Or(settings.OnRunCompleted, "delete")
	}
	return wire.Object{
		"cron_id": cron.ID, "assistant_id": cron.Assistant, "thread_id": wire.OrNull(cron.Thread), "user_id": wire.OrNull(cron.Owner),
		"schedule": cron.Schedule, "timezone": wire.OrNull(cron.Timezone), "end_time": wire.OrNull(cron.Until), "enabled": cron.Enabled,
		"next_run_date": wire.OrNull(cron.Due), "on_run_completed": wire.OrNull(settings.OnRunCompleted),
		"payload": s.maskRequest(c, cron.Agent, cron.Request), "metadata": wire.Map(settings.Metadata), "created_at": cron.Created, "updated_at": cron.Updated,
	}
}

// putCron validates a cron's request and stores the cron.
func (s *Server) putCron(c *call, cron *queue.Cron, request []byte) error {
	req, err := parseRunRequest(request)
	if err != nil {
		return err
	}
	if req.resumes() || !req.hasInput() {
		return wire.Invalid(`a cron needs "input" for its runs, and cannot answer an interrupt`)
	}
	if slices.ContainsFunc(req.input.Messages, func(m *llm.Message) bool { return m.ID != "" }) {
		return wire.Invalid("a cron's messages cannot have ids, since a thread takes each id once")
	}
	var settings cronSettings
	if err := decode(request, &settings); err != nil {
		return err
	}
	if err := oneOf("on_run_completed", settings.OnRunCompleted, "delete", "keep"); err != nil {
		return err
	}
	if cron.Until = (time.Time{}); settings.Until != "" {
		if cron.Until, err = time.Parse(time.RFC3339, settings.Until); err != nil {
			return wire.Invalid(`"end_time" must be a time with its offset, such as 2030-01-31T09:00:00Z`)
		}
	}
	assistant, err := s.assistant(c.ctx, c.user, req.Assistant)
	if err != nil {
		return err
	}
	cron.Agent, cron.Assistant, cron.Request = assistant.Graph, assistant.ID, request
	cron.Schedule, cron.Timezone, cron.Enabled = settings.Schedule, settings.Timezone, settings.Enabled == nil || *settings.Enabled
	if err := s.queue.PutCron(c.ctx, cron); err != nil {
		return err
	}
	return c.reply(s.describeCron(c, cron))
}

func (s *Server) createCron(c *call) error {
	request, err := c.jsonBody()
	if err != nil {
		return err
	}
	cron := &queue.Cron{ID: uuid.NewString(), Owner: c.user.Name, Actor: c.user.actor(), Thread: c.r.PathValue("thread")}
	if cron.Thread != "" {
		if _, err := s.thread(c, toChange); err != nil {
			return err
		}
	}
	return s.putCron(c, cron, request)
}

func (s *Server) cron(c *call) (*queue.Cron, error) {
	cron, err := s.queue.Cron(c.ctx, c.user.Name, c.r.PathValue("cron"))
	if errors.Is(err, storage.ErrNotFound) {
		err = errorOf(http.StatusNotFound, "there is no cron %.60q", c.r.PathValue("cron"))
	}
	return cron, err
}

func (s *Server) patchCron(c *call) error {
	var request, changes map[string]json.RawMessage
	if err := c.decode(&changes); err != nil {
		return err
	}
	cron, err := s.cron(c)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(cron.Request, &request); err != nil {
		return err
	}
	// Null clears the end time, and leaves anything else as it is.
	maps.DeleteFunc(changes, func(key string, value json.RawMessage) bool {
		return key == "assistant_id" || key != "end_time" && wire.Absent(value)
	})
	maps.Copy(request, changes)
	return s.putCron(c, cron, wire.JSON(request))
}

func (s *Server) deleteCron(c *call) error {
	cron, err := s.cron(c)
	if err != nil {
		return err
	}
	return c.done(s.queue.DeleteCron(c.ctx, cron))
}

func (s *Server) findCrons(c *call) ([]*queue.Cron, listing, error) {
	var search struct {
		listing
		Assistant string      `json:"assistant_id"`
		Thread    string      `json:"thread_id"`
		Enabled   *bool       `json:"enabled"`
		Metadata  wire.Object `json:"metadata"`
	}
	if err := c.decode(&search); err != nil {
		return nil, listing{}, err
	}
	crons, err := s.queue.Crons(c.ctx, c.user.Name)
	crons = slices.DeleteFunc(crons, func(cron *queue.Cron) bool {
		return !slices.Contains([]string{"", cron.Assistant, cron.Agent}, search.Assistant) || search.Thread != "" && search.Thread != cron.Thread ||
			search.Enabled != nil && *search.Enabled != cron.Enabled || !hasFields(settingsOf(cron).Metadata, search.Metadata)
	})
	err = cmp.Or(err, search.validate())
	return crons, search.listing, err
}

func (s *Server) searchCrons(c *call) error {
	crons, l, err := s.findCrons(c)
	if err != nil {
		return err
	}
	if err := (orders[*queue.Cron]{
		"cron_id":       func(a, b *queue.Cron) int { return cmp.Compare(a.ID, b.ID) },
		"assistant_id":  func(a, b *queue.Cron) int { return cmp.Compare(a.Assistant, b.Assistant) },
		"thread_id":     func(a, b *queue.Cron) int { return cmp.Compare(a.Thread, b.Thread) },
		"created_at":    func(a, b *queue.Cron) int { return a.Created.Compare(b.Created) },
		"updated_at":    func(a, b *queue.Cron) int { return a.Updated.Compare(b.Updated) },
		"next_run_date": func(a, b *queue.Cron) int { return a.Due.Compare(b.Due) },
		"end_time":      func(a, b *queue.Cron) int { return a.Until.Compare(b.Until) },
	}).sort(crons, l); err != nil {
		return err
	}
	return replyPage(c, l, crons, func(cron *queue.Cron) wire.Object { return s.describeCron(c, cron) })
}

func (s *Server) countCrons(c *call) error {
	crons, _, err := s.findCrons(c)
	if err != nil {
		return err
	}
	return c.reply(len(crons))
}

// fire implements [queue.Config.Fire].
func (s *Server) fire(ctx context.Context, cron *queue.Cron) (*queue.Run, error) {
	if err := s.checkCronOwner(ctx, cron.Owner); err != nil {
		return nil, err
	}
	req, err := parseRunRequest(cron.Request)
	if err != nil {
		return nil, err
	}
	run := &queue.Run{
		ID: uuid.NewString(), Owner: cron.Owner, Actor: cron.Actor, Agent: cron.Agent, Assistant: cron.Assistant, Thread: cron.Thread,
		Strategy: cmp.Or(req.Strategy, queue.Enqueue), Request: cron.Request,
	}
	if run.Thread == "" {
		// Every server derives the same thread id for this firing, so only one thread is created.
		run.Thread, run.Temporary = wire.DerivedID(cron.ID+cron.Due.String()), settingsOf(cron).OnRunCompleted != "keep"
		labels := labelsOf(run)
		labels["cron_id"] = cron.ID
		if _, err := s.newThread(ctx, cron.Owner, run.Thread, labels); err != nil && !errors.Is(err, storage.ErrExists) {
			return nil, err
		}
	}
	row, err := s.threadFor(ctx, User{Name: cron.Owner}, run.Thread, toChange)
	run.Origin = row.Origin
	return run, err
}

package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	threadlog "github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/server/internal/wire"
)

const maxThreadID = 256

// newThread creates a thread. If id is empty, it generates one.
func (s *Server) newThread(ctx context.Context, owner, id string, metadata wire.Object) (storage.Thread, error) {
	if len(id) > maxThreadID || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) || id == "." || id == ".." {
		return storage.Thread{}, wire.Invalid(`a thread id is up to %d bytes of text with no control characters, other than "." and ".."`, maxThreadID)
	}
	row := newRow(owner, cmp.Or(id, uuid.NewString()), metadata)
	if name, _ := metadata["graph_id"].(string); s.agents[name] != nil {
		row.Agent = name
	} else if len(s.agents) == 1 {
		row.Agent = s.cfg.Agents[0].Info().Name
	}
	return row, s.db.CreateThread(ctx, row)
}

func newRow(owner, id string, metadata wire.Object) storage.Thread {
	now := storage.Now()
	return storage.Thread{
		ID: id, Owner: owner, Status: string(paddock.ThreadIdle), Metadata: wire.Map(metadata), Origin: uuid.NewString(), Created: now, Updated: now,
	}
}

// describeThread returns the protocol's thread object, with Paddock's title and owner.
func (s *Server) describeThread(ctx context.Context, row storage.Thread, l listing) (wire.Object, error) {
	status, err := s.statusOfThread(ctx, row)
	if err != nil {
		return nil, err
	}
	object := wire.Object{
		"thread_id": row.ID, "created_at": row.Created, "updated_at": row.Updated, "state_updated_at": row.Updated,
		"metadata": wire.Map(row.Metadata), "status": status, "config": wire.Object{}, "values": nil, "interrupts": wire.Object{},
		"title": row.Title, "owner": wire.OrNull(row.Owner),
	}
	if row.Head == 0 || !l.wants("values") && (!l.wants("interrupts") || status != paddock.ThreadInterrupted) {
		return object, nil
	}
	thread, agent, err := s.snapshot(ctx, row, 0)
	if err != nil {
		return nil, err
	}
	if thread.Interrupt != nil && status != paddock.ThreadBusy {
		object["interrupts"] = wire.Object{wire.DerivedID(thread.Interrupt.ID): []any{wire.Interrupt(thread.Interrupt)}}
	}
	if l.wants("values") {
		object["values"], err = valuesOf(ctx, agent, thread, "", nil)
	}
	return object, err
}

func (s *Server) replyThread(c *call, row storage.Thread) error {
	object, err := s.describeThread(c.ctx, row, listing{})
	if err != nil {
		return err
	}
	return c.reply(object)
}

var errThreadTTL = unsupported(`a thread's "ttl"`, "set server.retention instead")

func (s *Server) createThread(c *call) error {
	var request struct {
		ID         string          `json:"thread_id"`
		Metadata   wire.Object     `json:"metadata"`
		IfExists   string          `json:"if_exists"`
		TTL        json.RawMessage `json:"ttl"`
		Supersteps []struct {
			Updates []struct{ Values, Command json.RawMessage }
		} `json:"supersteps"`
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	if err := oneOf("if_exists", request.IfExists, "raise", "do_nothing"); err != nil {
		return err
	}
	if !wire.Absent(request.TTL) {
		return errThreadTTL
	}
	var inputs []wire.Input
	for _, step := range request.Supersteps {
		for _, update := range step.Updates {
			if !wire.Absent(update.Command) {
				return unsupported("commands in supersteps", `give "values"`)
			}
			input, err := wire.ParseInput(update.Values)
			if err != nil {
				return err
			}
			inputs = append(inputs, input)
		}
	}

	row, err := s.newThread(c.ctx, c.user.Name, request.ID, request.Metadata)
	if errors.Is(err, storage.ErrExists) {
		if row, err = s.threadFor(c.ctx, c.user, request.ID, toChange); err == nil && request.IfExists == "do_nothing" {
			return s.replyThread(c, row)
		}
		return errorOf(http.StatusConflict, "the thread id %q is taken", request.ID)
	}
	if err != nil {
		return err
	}
	for _, input := range inputs {
		if row.Head, err = s.update(c.ctx, nil, row, 0, input); err != nil {
			return errors.Join(err, s.db.DeleteThread(context.WithoutCancel(c.ctx), row.ID))
		}
	}
	return s.replyThread(c, row)
}

func (s *Server) getThread(c *call) error {
	row, err := s.thread(c, toView)
	if err != nil {
		return err
	}
	return s.replyThread(c, row)
}

func (s *Server) patchThread(c *call) error {
	var request struct {
		Metadata wire.Object     `json:"metadata"`
		TTL      json.RawMessage `json:"ttl"`
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	row, err := s.thread(c, toChange)
	if err != nil {
		return err
	}
	if !wire.Absent(request.TTL) {
		return errThreadTTL
	}
	if err = s.db.PatchThread(c.ctx, row.ID, request.Metadata); err != nil || c.r.Header.Get("Prefer") == "return=minimal" {
		return c.done(err)
	}
	return s.getThread(c)
}

func (s *Server) deleteThread(c *call) error {
	row, err := s.thread(c, toChange)
	if err != nil {
		return err
	}
	return c.done(s.queue.DeleteThread(c.ctx, row))
}

func (s *Server) pruneThreads(c *call) error {
	var request struct {
		IDs      []string `json:"thread_ids"`
		Strategy string   `json:"strategy"`
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	if request.Strategy != "" && request.Strategy != "delete" {
		return unsupported(`pruning other than by "delete"`, "a thread stores each step once, so its old checkpoints use no extra space")
	}
	var rows []storage.Thread
	var err error
	if len(request.IDs) > 0 {
		if rows, err = s.db.Threads(c.ctx, storage.ThreadQuery{IDs: request.IDs, Owner: &c.user.Name}); err != nil {
			return err
		}
	}
	for _, row := range rows {
		if err := s.queue.DeleteThread(c.ctx, row); err != nil {
			return err
		}
	}
	return c.reply(wire.Object{"pruned_count": len(rows)})
}

func (s *Server) copyThread(c *call) error {
	source, err := s.thread(c, toChange)
	if err != nil {
		return err
	}
	row := newRow(source.Owner, uuid.NewString(), source.Metadata)
	row.Agent = source.Agent
	if err := threadlog.Copy(c.ctx, s.db, source.ID, row); err != nil {
		return err
	}
	if row, err = s.db.Thread(c.ctx, row.ID); err != nil {
		return err
	}
	return s.replyThread(c, row)
}

// dropThread deletes a thread that has no run. If its last run was aborted, its
// agent first settles any change that was cut off.
func (s *Server) dropThread(ctx context.Context, id string) error {
	row, err := s.db.Thread(ctx, id)
	if agent := s.agents[row.Agent]; err == nil && agent != nil && row.Status == storage.StatusBusy {
		return agent.DeleteThread(ctx, id)
	}
	return s.db.DeleteThread(ctx, id)
}

package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/server/internal/catalog"
	"github.com/paddock/paddock/server/internal/wire"
)

// builtIn returns the assistant that every user has for an agent.
func (s *Server) builtIn(name string) *catalog.Assistant {
	return &catalog.Assistant{
		ID: wire.DerivedID(name), Graph: name, Name: name, Version: 1, Created: s.started, Updated: s.started,
		Config: wire.Object{}, Context: wire.Object{}, Metadata: wire.Object{"created_by": "system"},
	}
}

func isBuiltIn(assistant *catalog.Assistant) bool {
	return assistant.ID == wire.DerivedID(assistant.Graph)
}

// assistant finds an assistant by its id, or by its agent's name.
func (s *Server) assistant(ctx context.Context, user User, id string) (*catalog.Assistant, error) {
	for name := range s.agents {
		if id == name || id == wire.DerivedID(name) {
			return s.builtIn(name), nil
		}
	}
	assistant, err := s.catalog.Assistant(ctx, user.Name, id)
	if errors.Is(err, storage.ErrNotFound) || err == nil && s.agents[assistant.Graph] == nil {
		return nil, s.noAssistant(id)
	}
	return assistant, err
}

func (s *Server) noAssistant(id string) error {
	return errorOf(http.StatusNotFound, "there is no assistant %.60q: the agents here are %s", id, strings.Join(slices.Sorted(maps.Keys(s.agents)), ", "))
}

// assistantInPath returns the assistant that a call's path names.
func (s *Server) assistantInPath(c *call, want access) (*catalog.Assistant, error) {
	assistant, err := s.assistant(c.ctx, c.user, c.r.PathValue("assistant"))
	if err == nil && want == toChange && isBuiltIn(assistant) {
		return nil, errorOf(http.StatusForbidden, "the assistant %q is built in and cannot be changed: create one of your own with it as graph_id", assistant.Name)
	}
	return assistant, err
}

func describeAssistant(assistant *catalog.Assistant) (object wire.Object) {
	_ = json.Unmarshal(wire.JSON(assistant), &object) // cannot fail on freshly encoded JSON
	return object
}

func (s *Server) getAssistant(c *call) error {
	assistant, err := s.assistantInPath(c, toView)
	if err != nil {
		return err
	}
	return c.reply(assistant)
}

func (s *Server) createAssistant(c *call) error {
	var request struct {
		catalog.Assistant
		IfExists string `json:"if_exists"`
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	if err := oneOf("if_exists", request.IfExists, "raise", "do_nothing"); err != nil {
		return err
	}
	assistant := &request.Assistant
	id, err := uuid.Parse(cmp.Or(assistant.ID, uuid.NewString()))
	if err != nil {
		return wire.Invalid(`"assistant_id" must be a UUID`)
	}
	if existing, err := s.assistant(c.ctx, c.user, id.String()); err == nil && request.IfExists == "do_nothing" {
		return c.reply(existing)
	} else if err == nil {
		return errorOf(http.StatusConflict, "the assistant id %s is taken", id)
	}
	assistant.ID, assistant.Name, assistant.Version, assistant.Created = id.String(), cmp.Or(assistant.Name, "Untitled"), 1, storage.Now()
	return s.addVersion(c, assistant)
}

func (s *Server) addVersion(c *call, assistant *catalog.Assistant) error {
	if s.agents[assistant.Graph] == nil {
		return s.noAssistant(assistant.Graph)
	}
	assistant.Config, assistant.Context, assistant.Metadata = wire.Map(assistant.Config), wire.Map(assistant.Context), wire.Map(assistant.Metadata)
	assistant.Updated = storage.Now()
	if err := s.catalog.AddVersion(c.ctx, c.user.Name, assistant); err != nil {
		return err
	}
	return c.reply(assistant)
}

// versions returns all versions of an assistant, the newest first.
func (s *Server) versions(c *call, assistant *catalog.Assistant) ([]*catalog.Assistant, error) {
	versions, err := s.catalog.Versions(c.ctx, c.user.Name, assistant.ID)
	if len(versions) == 0 {
		versions = append(versions, assistant)
	}
	return versions, err
}

func (s *Server) patchAssistant(c *call) error {
	var changes catalog.Assistant
	if err := c.decode(&changes); err != nil {
		return err
	}
	assistant, err := s.assistantInPath(c, toChange)
	if err != nil {
		return err
	}
	versions, err := s.versions(c, assistant)
	if err != nil {
		return err
	}
	assistant.Version, assistant.Graph = versions[0].Version+1, cmp.Or(changes.Graph, assistant.Graph)
	assistant.Name, assistant.Description = cmp.Or(changes.Name, assistant.Name), cmp.Or(changes.Description, assistant.Description)
	maps.Copy(assistant.Metadata, changes.Metadata)
	if changes.Config != nil {
		assistant.Config = changes.Config
	}
	if changes.Context != nil {
		assistant.Context = changes.Context
	}
	return s.addVersion(c, assistant)
}

func (s *Server) deleteAssistant(c *call) error {
	assistant, err := s.assistantInPath(c, toChange)
	if err != nil {
		return err
	}
	crons, err := s.queue.Crons(c.ctx, c.user.Name)
	for _, cron := range crons {
		if cron.Assistant == assistant.ID {
			err = cmp.Or(err, s.queue.DeleteCron(c.ctx, cron))
		}
	}
	if err == nil && c.flag("delete_threads") {
		var rows []storage.Thread
		rows, err = s.db.Threads(c.ctx, storage.ThreadQuery{Owner: &c.user.Name, Metadata: wire.Object{"assistant_id": assistant.ID}})
		for _, row := range rows {
			err = cmp.Or(err, s.queue.DeleteThread(c.ctx, row))
		}
	}
	if err != nil {
		return err
	}
	return c.done(s.catalog.DeleteAssistant(c.ctx, c.user.Name, assistant.ID))
}

type assistantSearch struct {
	listing
	Graph    string      `json:"graph_id"`
	Name     string      `json:"name"`
	Metadata wire.Object `json:"metadata"`
}

// filter returns the assistants that match the request's search parameters.
func (search *assistantSearch) filter(c *call, assistants []*catalog.Assistant) ([]*catalog.Assistant, error) {
	if err := c.decode(search); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(assistants, func(a *catalog.Assistant) bool {
		return search.Graph != "" && search.Graph != a.Graph || !hasFields(a.Metadata, search.Metadata) ||
			!strings.Contains(strings.ToLower(a.Name), strings.ToLower(search.Name))
	}), search.validate()
}

func (s *Server) findAssistants(c *call, search *assistantSearch) ([]*catalog.Assistant, error) {
	assistants, err := s.catalog.Assistants(c.ctx, c.user.Name)
	if err != nil {
		return nil, err
	}
	for _, agent := range s.cfg.Agents {
		assistants = append(assistants, s.builtIn(agent.Info().Name))
	}
	return search.filter(c, assistants)
}

func (s *Server) searchAssistants(c *call) error {
	var search assistantSearch
	found, err := s.findAssistants(c, &search)
	if err != nil {
		return err
	}
	if err := (orders[*catalog.Assistant]{
		"assistant_id": func(a, b *catalog.Assistant) int { return cmp.Compare(a.ID, b.ID) },
		"graph_id":     func(a, b *catalog.Assistant) int { return cmp.Compare(a.Graph, b.Graph) },
		"name":         func(a, b *catalog.Assistant) int { return cmp.Compare(a.Name, b.Name) },
		"created_at":   func(a, b *catalog.Assistant) int { return a.Created.Compare(b.Created) },
		"updated_at":   func(a, b *catalog.Assistant) int { return a.Updated.Compare(b.Updated) },
	}).sort(found, search.listing); err != nil {
		return err
	}
	return replyPage(c, search.listing, found, describeAssistant)
}

func (s *Server) countAssistants(c *call) error {
	found, err := s.findAssistants(c, new(assistantSearch))
	if err != nil {
		return err
	}
	return c.reply(len(found))
}

func (s *Server) listVersions(c *call) error {
	assistant, err := s.assistantInPath(c, toView)
	if err != nil {
		return err
	}
	versions, err := s.versions(c, assistant)
	if err != nil {
		return err
	}
	var search assistantSearch
	if versions, err = search.filter(c, versions); err != nil {
		return err
	}
	return replyPage(c, search.listing, versions, describeAssistant)
}

func (s *Server) setVersion(c *call) error {
	var request struct{ Version int }
	if err := c.decode(&request); err != nil {
		return err
	}
	assistant, err := s.assistantInPath(c, toChange)
	if err != nil {
		return err
	}
	versions, err := s.versions(c, assistant)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(versions, func(a *catalog.Assistant) bool { return a.Version == request.Version })
	if at < 0 {
		return errorOf(http.StatusNotFound, "assistant %s has no version %d", assistant.ID, request.Version)
	}
	if err := s.catalog.SetLatest(c.ctx, c.user.Name, versions[at]); err != nil {
		return err
	}
	return c.reply(versions[at])
}

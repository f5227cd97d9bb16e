package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/tool"
)

const (
	maxTools = 10_000
	maxPages = 1000
	// relistTimeout limits how long a step waits for a server's new list.
	relistTimeout = 10 * time.Second
	// maxListAge limits how long a change goes unnoticed if its announcement cannot
	// arrive. Before protocol 2026-07-28, an HTTP server announces changes on a stream
	// that this client does not open, since the SDK ends the session if it breaks.
	maxListAge = time.Minute
)

// A listing is the tools that a server offered at one time.
type listing struct {
	tools   []tool.Tool
	changes int64 // the value of Client.changes before the request
	// expires is zero for a server that never changes its tools, or whose announcements are sure to arrive.
	expires time.Time
}

func (l *listing) covers(changes int64) bool {
	return l.changes >= changes && (l.expires.IsZero() || time.Now().Before(l.expires))
}

// Tools returns the tools that the server listed during [Connect], named
// "<server>_<tool>". No tool is marked read-only, whatever the server claims, so
// no call is repeated after a crash.
func (c *Client) Tools() []tool.Tool { return slices.Clone(c.tools) }

// CurrentTools is like [Client.Tools], but lists the tools again if they may have
// changed. A tool keeps its name for the life of the client. If listing fails,
// CurrentTools returns the error with the previous tools. It implements [tool.Source].
func (c *Client) CurrentTools(ctx context.Context) ([]tool.Tool, error) {
	var err error
	if changes := c.changes.Load(); !c.latest.Load().covers(changes) {
		if err = c.relist(ctx, changes); err != nil {
			err = c.wrapError(err)
		}
	}
	return slices.Clone(c.latest.Load().tools), err
}

func (c *Client) relist(ctx context.Context, changes int64) error {
	select {
	case c.listing <- struct{}{}:
		defer func() { <-c.listing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	previous := c.latest.Load()
	if previous.covers(changes) {
		return nil // another caller has just listed them
	}
	listCtx, cancel := context.WithTimeout(ctx, relistTimeout)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	s, err := c.ready(listCtx)
	if err == nil {
		defer s.killIfStuck(listCtx)()
		_, err = c.list(listCtx, s)
	}
	if err != nil && ctx.Err() == nil { // a failing server must not delay every step
		c.latest.Store(&listing{previous.tools, c.changes.Load(), time.Now().Add(maxListAge)})
	}
	return err
}

// list fetches and stores the latest listing, and returns the server's own names of all its tools.
func (c *Client) list(ctx context.Context, s *session) ([]string, error) {
	next := &listing{changes: c.changes.Load()}
	if s.cmd == nil && s.changesTools() {
		next.expires = time.Now().Add(maxListAge)
	}
	listed, err := listTools(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("listing its tools: %w", err)
	}
	// Names are assigned before filtering, so that a filter never changes a tool's name.
	names := make([]string, len(listed))
	for i, t := range listed {
		names[i] = t.Name
	}
	if err := c.names.assign(c.name, names); err != nil {
		return nil, err
	}
	for _, t := range listed {
		if len(c.server.Tools) == 0 || slices.Contains(c.server.Tools, t.Name) {
			spec := specOf(c.names[t.Name], t)
			spec.Description, spec.Schema = c.hideTokens(spec.Description), []byte(c.hideTokens(string(spec.Schema)))
			next.tools = append(next.tools, &remoteTool{c, t.Name, spec})
		}
	}
	c.latest.Store(next)
	return names, nil
}

// listTools returns the tools sorted by name, which keeps the prompt the same between runs.
func listTools(ctx context.Context, s *session) (tools []*sdk.Tool, err error) {
	if capabilities := s.InitializeResult().Capabilities; capabilities != nil && capabilities.Tools == nil {
		return nil, nil
	}
	params := &sdk.ListToolsParams{}
	for range maxPages {
		page, err := s.ListTools(ctx, params)
		if err != nil {
			return nil, err
		}
		if tools = append(tools, page.Tools...); len(tools) > maxTools {
			break
		}
		if page.NextCursor == "" {
			tools = slices.DeleteFunc(tools, func(t *sdk.Tool) bool { return t == nil })
			slices.SortStableFunc(tools, func(a, b *sdk.Tool) int { return strings.Compare(a.Name, b.Name) })
			return slices.CompactFunc(tools, func(a, b *sdk.Tool) bool { return a.Name == b.Name }), nil
		}
		params = &sdk.ListToolsParams{Cursor: page.NextCursor}
	}
	return nil, fmt.Errorf("the list is longer than %d tools or %d pages", maxTools, maxPages)
}

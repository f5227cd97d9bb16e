// Package mcp offers the tools of a Model Context Protocol server to an agent,
// over stdio or streamable HTTP.
//
// Calls are audited and can be made to wait for approval like any other, but
// what a server does by its own I/O is outside the agent's rules.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/tool"
)

const (
	defaultTimeout = 2 * time.Minute
	// A first start may have to download the server.
	startTimeout = 2 * time.Minute
	maxTools     = 10_000
	maxPages     = 1000
)

// A Server says how to reach a server: by Command or by URL.
type Server struct {
	// Command and Args start a server that speaks on its standard input and output.
	Command string
	Args    []string
	// Env is added to a minimal environment (PATH, HOME and the like). The
	// server inherits nothing else, so it never sees a model's key.
	Env map[string]string
	// Dir is the working directory. Empty means this process's.
	Dir string

	// URL is the endpoint of a server that speaks streamable HTTP.
	URL     string
	Headers map[string]string

	// Tools lists the tools to offer, by the server's own names. Empty offers all.
	Tools []string
	// Timeout bounds each call. It defaults to two minutes.
	Timeout time.Duration
}

func (s Server) check() error {
	u, err := url.Parse(s.URL)
	switch {
	case (s.Command == "") == (s.URL == ""):
		return errors.New("give either a command or a url")
	case s.Command != "" && len(s.Headers) > 0:
		return errors.New("headers go with a url; a command takes env")
	case s.URL != "" && len(s.Args)+len(s.Env) > 0:
		return errors.New("args and env go with a command; a url takes headers")
	case s.URL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("the url must begin with http:// or https:// and a host")
	case s.Timeout < 0:
		return errors.New("the timeout cannot be negative")
	}
	return nil
}

// A Client is a connection to a server, which it renews when it is lost. It is
// safe for concurrent use.
type Client struct {
	name   string
	server Server
	tools  []tool.Tool

	life    context.Context // ends with Close
	end     context.CancelFunc
	turn    chan struct{} // held to use or replace current; a lock that a caller can stop waiting for
	current *session
	closing sync.WaitGroup
}

// Connect starts or reaches a server and lists its tools. The context bounds
// only that; the client lives until [Client.Close]. Errors name the server.
func Connect(ctx context.Context, name string, server Server) (*Client, error) {
	if name == "" {
		return nil, errors.New("an MCP server needs a name")
	}
	server.Timeout = cmp.Or(server.Timeout, defaultTimeout)
	c := &Client{name: name, server: server, turn: make(chan struct{}, 1)}
	c.life, c.end = context.WithCancel(context.Background())
	if err := c.start(ctx); err != nil {
		_ = c.Close() // the first error is the one that matters
		return nil, c.named(err)
	}
	return c, nil
}

func (c *Client) start(ctx context.Context) error {
	if err := c.server.check(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s, err := c.session(ctx)
	if err != nil {
		return err
	}
	listed, err := listTools(ctx, s)
	if err != nil {
		return fmt.Errorf("listing its tools: %w", err)
	}
	// Names are settled before filtering, so that a filter never changes one.
	names := make([]string, len(listed))
	for i, t := range listed {
		names[i] = t.Name
	}
	for _, wanted := range c.server.Tools {
		if !slices.Contains(names, wanted) {
			return fmt.Errorf("it has no tool %q; it has: %s", wanted, strings.Join(names, ", "))
		}
	}
	for i, name := range localNames(c.name, names) {
		if t := listed[i]; len(c.server.Tools) == 0 || slices.Contains(c.server.Tools, t.Name) {
			c.tools = append(c.tools, &remoteTool{c, t.Name, specOf(name, t)})
		}
	}
	return nil
}

// listTools returns the tools in the order of their names, which keeps the prompt the same between runs.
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

// Tools returns the tools as they were at [Connect], named "<server>_<tool>".
// None is read-only, whatever the server claims, so none runs again after a crash.
func (c *Client) Tools() []tool.Tool { return slices.Clone(c.tools) }

// Close ends the calls under way and the connection, and stops a server that it
// started. It waits a few seconds for a server that is slow to leave.
func (c *Client) Close() error {
	c.end()
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if c.current != nil {
		c.current.close()
		c.current = nil
	}
	c.closing.Wait()
	return nil
}

// named puts the server's name before an error, and takes credentials out of it.
func (c *Client) named(err error) error {
	text := err.Error()
	secrets := slices.AppendSeq(slices.Collect(maps.Values(c.server.Headers)), maps.Values(c.server.Env))
	if u, err := url.Parse(c.server.URL); err == nil {
		secrets = append(secrets, u.RawQuery)
	}
	for _, secret := range secrets {
		if secret = strings.TrimPrefix(secret, "Bearer "); len(secret) >= 12 {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	if text != err.Error() {
		err = errors.New(text)
	}
	return fmt.Errorf("MCP server %s: %w", c.name, err)
}

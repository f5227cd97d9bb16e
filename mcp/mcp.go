// Package mcp offers the tools of a Model Context Protocol server to an agent,
// over stdio or HTTP.
//
// MCP calls are audited and can require approval like any other call, but the
// agent's rules do not apply to the server's own I/O.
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
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/tool"
)

const (
	defaultTimeout = 2 * time.Minute
	// A first start may have to download the server.
	startTimeout = 2 * time.Minute
)

// A Server describes how to reach an MCP server. Set either Command or URL.
type Server struct {
	// Command and Args start a server that speaks on its standard input and output.
	Command string
	Args    []string
	// Env is added to a minimal environment (PATH, HOME and the like). The
	// server inherits nothing else, so it never sees a model's API key.
	Env map[string]string
	// Dir is the working directory. Empty means this process's.
	Dir string

	// URL is the endpoint of a server that speaks streamable HTTP.
	URL     string
	Headers map[string]string
	// SSE says that the server at URL speaks the older HTTP+SSE transport instead.
	SSE bool
	// OAuth, if set, sends the token that [Login] has stored for URL, and renews it.
	OAuth *OAuth

	// Tools lists the tools to offer, by the server's own names. Empty offers all.
	Tools []string
	// Timeout limits each call. The default is two minutes.
	Timeout time.Duration
}

func (s Server) validate() error {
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

// A Client is a connection to a server. It reconnects if the connection is lost,
// and is safe for concurrent use.
type Client struct {
	name         string
	server       Server
	tokens       *tokenStore // nil if the server has no sign-in
	tools        []tool.Tool // as they were at the start
	instructions string

	// changes counts the events after which the server's tools may be different.
	changes atomic.Int64
	latest  atomic.Pointer[listing]
	listing chan struct{} // held while listing; guards names
	names   localNames

	ctx     context.Context // cancelled by Close
	cancel  context.CancelFunc
	lock    chan struct{} // guards current; a channel, so that waiting can be cancelled
	current *session
	closing sync.WaitGroup
}

// Connect starts or connects to a server and lists its tools. The context applies
// only to connecting; the client lives until [Client.Close]. Errors include the
// server's name.
func Connect(ctx context.Context, name string, server Server) (*Client, error) {
	if name == "" {
		return nil, errors.New("an MCP server needs a name")
	}
	server.Timeout = cmp.Or(server.Timeout, defaultTimeout)
	c := &Client{name: name, server: server, tokens: newTokenStore(name, server), lock: make(chan struct{}, 1), listing: make(chan struct{}, 1), names: localNames{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if err := c.start(ctx); err != nil {
		_ = c.Close() // the first error is the one that matters
		return nil, c.wrapError(err)
	}
	return c, nil
}

func (c *Client) start(ctx context.Context) error {
	if err := c.server.validate(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s, err := c.session(ctx)
	if err != nil {
		return err
	}
	names, err := c.list(ctx, s)
	if err != nil {
		return err
	}
	c.tools, c.instructions = c.latest.Load().tools, c.hideTokens(s.InitializeResult().Instructions)
	for _, wanted := range c.server.Tools {
		if !slices.Contains(names, wanted) {
			return fmt.Errorf("it has no tool %q; it has: %s", wanted, strings.Join(names, ", "))
		}
	}
	return nil
}

// Instructions returns the server's name, and what it said during [Connect] about using
// its tools. An agent that has the client among its ToolSources passes that to its model.
func (c *Client) Instructions() (server, text string) { return c.name, c.instructions }

// Close cancels calls in progress, closes the connection, and stops the server if
// the client started it. It waits a few seconds for a server that is slow to exit.
func (c *Client) Close() error {
	c.cancel()
	c.lock <- struct{}{}
	defer func() { <-c.lock }()
	if c.current != nil {
		c.current.close()
		c.current = nil
	}
	c.closing.Wait()
	return nil
}

// wrapError prefixes an error with the server's name, and removes credentials from it.
func (c *Client) wrapError(err error) error {
	if needed, ok := errors.AsType[*loginError](err); ok {
		err = needed // the SDK's account of the request adds nothing
	}
	secrets := slices.AppendSeq(slices.Collect(maps.Values(c.server.Headers)), maps.Values(c.server.Env))
	if u, err := url.Parse(c.server.URL); err == nil {
		secrets = append(secrets, u.RawQuery)
	}
	if c.server.OAuth != nil {
		secrets = append(secrets, c.server.OAuth.ClientSecret)
	}
	if text := c.hideTokens(hide(err.Error(), secrets)); text != err.Error() {
		err = errors.New(text)
	}
	return fmt.Errorf("MCP server %s: %w", c.name, err)
}

// hideTokens removes OAuth tokens from what the server says. They change while an
// agent runs, so its own masking cannot know them.
func (c *Client) hideTokens(text string) string { return hide(text, c.tokens.secrets()) }

func hide(text string, secrets []string) string {
	for _, secret := range secrets {
		if secret = strings.TrimPrefix(secret, "Bearer "); len(secret) >= 12 {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}

package config

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/mcp"
	"github.com/paddock/paddock/tool"
)

var builtinTools = []string{"ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep", "execute", "write_todos", "task"}

const wordCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

func isName(name string) bool {
	return name != "" && len(name) <= 64 && strings.Trim(name, wordCharacters+"-") == ""
}

// toolNames checks every name of a tool. The tools of absent MCP servers are
// not known, so any name with such a server's prefix passes.
func (c *checker) toolNames(offered, absent []string) {
	known := slices.Concat(builtinTools, offered)
	check := func(place, name string) {
		isAbsent := func(server string) bool { return strings.HasPrefix(name, server+"_") }
		if !slices.Contains(known, name) && !slices.ContainsFunc(absent, isAbsent) {
			c.fail(place, "unknown tool %q: %s", name, suggest.From(name, known))
		}
	}
	for name := range c.doc.InterruptOn {
		check("interrupt_on."+name, name)
	}
	for i, sub := range c.doc.Subagents {
		for name := range sub.InterruptOn {
			check(item("subagents", i)+".interrupt_on."+name, name)
		}
		for j, name := range sub.Tools {
			check(item(item("subagents", i)+".tools", j), name)
		}
	}
}

func (c *checker) mcpServers() {
	for name, server := range c.doc.MCPServers {
		switch place := "mcp_servers." + name; {
		case !isName(name):
			c.fail(place, "the name begins the names of tools: use only letters, digits, _ and -")
		case count(server.Command != "", server.URL != "") != 1:
			c.fail(place, "give either a command to start or a url to reach")
		case server.URL != "" && (server.Args != nil || server.Env != nil || server.Dir != ""):
			c.fail(place, "args, env and dir belong to a command: remove them, or use headers")
		case server.Command != "" && server.Headers != nil:
			c.fail(place+".headers", "headers belong to a url: use env")
		}
	}
}

// A toolbox holds the MCP servers that started, and names those that did not.
type toolbox struct {
	clients []*mcp.Client
	tools   []tool.Tool
	names   []string // of the tools
	absent  []string
}

// connect starts the MCP servers side by side.
func (f *File) connect(ctx context.Context, warn func(string)) *toolbox {
	names := slices.Sorted(maps.Keys(f.doc.MCPServers))
	clients, errs := make([]*mcp.Client, len(names)), make([]error, len(names))
	var starting sync.WaitGroup
	for i, name := range names {
		starting.Go(func() { clients[i], errs[i] = f.connectOne(ctx, name) })
	}
	starting.Wait()

	box := new(toolbox)
	for i, name := range names {
		if errs[i] != nil {
			box.absent = append(box.absent, name)
			warn(f.errorAt("mcp_servers."+name, "its tools are not offered: %w", errs[i]).Error())
			continue
		}
		box.clients = append(box.clients, clients[i])
		for _, offered := range clients[i].Tools() {
			box.tools, box.names = append(box.tools, offered), append(box.names, offered.Spec().Name)
		}
	}
	return box
}

func (f *File) connectOne(ctx context.Context, name string) (*mcp.Client, error) {
	s := f.doc.MCPServers[name]
	env, envErr := expand(s.Env)
	headers, headersErr := expand(s.Headers)
	if err := errors.Join(envErr, headersErr); err != nil {
		return nil, err
	}
	server := mcp.Server{Command: s.Command, Args: s.Args, Env: env, URL: s.URL, Headers: headers, Tools: s.Tools, Timeout: time.Duration(s.Timeout)}
	if s.Command != "" {
		server.Dir = f.hostPath(s.Dir)
		if filepath.Base(s.Command) != s.Command {
			server.Command = f.hostPath(s.Command)
		}
	}
	return mcp.Connect(ctx, name, server)
}

// expand puts the environment's values in place of ${NAME}. Any other $ stays.
func expand(values map[string]string) (map[string]string, error) {
	expanded := maps.Clone(values)
	for key, value := range values {
		pieces := strings.Split(value, "${")
		for i, piece := range pieces[1:] {
			name, rest, closed := strings.Cut(piece, "}")
			if !closed {
				return nil, fmt.Errorf("the value of %s has a ${ with no }: close it", key)
			}
			if os.Getenv(name) == "" {
				return nil, fmt.Errorf("%s needs a value: set %s", key, name)
			}
			pieces[i+1] = os.Getenv(name) + rest
		}
		expanded[key] = strings.Join(pieces, "")
	}
	return expanded, nil
}

func (b *toolbox) lacks(name string) bool {
	return !slices.Contains(builtinTools, name) && !slices.Contains(b.names, name)
}

func (b *toolbox) close() error {
	errs := make([]error, len(b.clients))
	var closing sync.WaitGroup
	for i, client := range b.clients {
		closing.Go(func() { errs[i] = client.Close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}

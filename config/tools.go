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
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/mcp"
	"github.com/paddock/paddock/tool"
)

var builtinTools = tools.Builtin

const wordCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

func isName(name string) bool {
	return name != "" && len(name) <= 64 && strings.Trim(name, wordCharacters+"-") == ""
}

// toolNames validates every tool name in the file. The tools of an absent MCP
// server are unknown, so any name with that server's prefix is accepted.
func (v *validator) toolNames(offered, absent []string) {
	known := slices.Concat(builtinTools, offered)
	check := func(place, name string) {
		isAbsent := func(server string) bool { return strings.HasPrefix(name, server+"_") }
		if !slices.Contains(known, name) && !slices.ContainsFunc(absent, isAbsent) {
			v.fail(place, "unknown tool %q: %s", name, suggest.From(name, known))
		}
	}
	for name := range v.doc.InterruptOn {
		check("interrupt_on."+name, name)
	}
	for i, sub := range v.doc.Subagents {
		for name := range sub.InterruptOn {
			check(item("subagents", i)+".interrupt_on."+name, name)
		}
		for j, name := range sub.Tools {
			check(item(item("subagents", i)+".tools", j), name)
		}
	}
}

func (v *validator) mcpServers() {
	for name, server := range v.doc.MCPServers {
		switch place := "mcp_servers." + name; {
		case !isName(name):
			v.fail(place, "the name is used as a prefix of tool names: use only letters, digits, _ and -")
		case count(server.Command != "", server.URL != "") != 1:
			v.fail(place, "give either a command to start or a url to reach")
		case server.URL != "" && (server.Args != nil || server.Env != nil || server.Dir != ""):
			v.fail(place, "args, env and dir belong to a command: remove them, or use headers")
		case server.Command != "" && server.Headers != nil:
			v.fail(place+".headers", "headers belong to a url: use env")
		}
	}
}

// An mcpSet holds the MCP servers that started, and the names of those that did not.
type mcpSet struct {
	clients []*mcp.Client
	tools   []tool.Tool
	names   []string // of the tools
	absent  []string
}

// connect starts the MCP servers concurrently.
func (f *File) connect(ctx context.Context, warn func(string)) *mcpSet {
	names := slices.Sorted(maps.Keys(f.doc.MCPServers))
	clients, errs := make([]*mcp.Client, len(names)), make([]error, len(names))
	var starting sync.WaitGroup
	for i, name := range names {
		starting.Go(func() { clients[i], errs[i] = f.connectOne(ctx, name) })
	}
	starting.Wait()

	servers := new(mcpSet)
	for i, name := range names {
		if errs[i] != nil {
			servers.absent = append(servers.absent, name)
			warn(f.errorAt("mcp_servers."+name, "its tools are not offered: %w", errs[i]).Error())
			continue
		}
		servers.clients = append(servers.clients, clients[i])
		for _, offered := range clients[i].Tools() {
			servers.tools, servers.names = append(servers.tools, offered), append(servers.names, offered.Spec().Name)
		}
	}
	return servers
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
		server.Command, server.Dir = f.commandPath(s.Command), f.hostPath(s.Dir)
	}
	return mcp.Connect(ctx, name, server)
}

// commandPath makes a program's path absolute. A bare name is left to be found on PATH.
func (f *File) commandPath(typed string) string {
	if typed == "" || filepath.Base(typed) == typed {
		return typed
	}
	return f.hostPath(typed)
}

// expand replaces each ${NAME} with that environment variable. Any other $ is kept.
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

func (s *mcpSet) lacks(name string) bool {
	return !slices.Contains(builtinTools, name) && !slices.Contains(s.names, name)
}

func (s *mcpSet) close() error {
	errs := make([]error, len(s.clients))
	var closing sync.WaitGroup
	for i, client := range s.clients {
		closing.Go(func() { errs[i] = client.Close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}

package config

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/agentfiles"
	"github.com/paddock/paddock/internal/text/units"
	"github.com/paddock/paddock/mcp"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
)

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return isAbsent(err)
}

// readServers adds the servers of mcp_files to the document, where trust, the ceilings
// and masking treat them like its own.
func (f *File) readServers() {
	own := maps.Clone(f.doc.MCPServers)
	f.imports.servers = map[string]string{}
	for _, file := range f.named(f.doc.MCPFiles, func(outerDocument) []string { return nil }) {
		servers, notes, err := agentfiles.ReadServers(file)
		if f.imports.unknownServers = f.imports.unknownServers || err != nil || notes != nil; err != nil {
			f.leftOut(file, "", err)
		}
		for _, note := range notes {
			f.leftOut(file, note.What, errors.New(note.Why))
		}
		f.imports.restricted = append(f.imports.restricted, servers...)
		for _, s := range servers {
			if _, replaced := own[s.Name]; replaced {
				f.noted(file, agentfiles.Note{What: "MCP server " + s.Name, Why: "mcp_servers has one of that name"})
				continue
			}
			if f.doc.MCPServers == nil {
				f.doc.MCPServers = map[string]mcpServer{}
			}
			f.imports.servers[s.Name], f.doc.MCPServers[s.Name] = file, toServer(s)
		}
	}
}

func toServer(s agentfiles.Server) mcpServer {
	server := mcpServer{
		Type: s.Type, Command: s.Command, Args: s.Args, Env: s.Env, Dir: s.Dir,
		URL: s.URL, Headers: s.Headers, Timeout: units.Duration(s.Timeout),
	}
	if s.OAuth != nil {
		server.OAuth = &mcpOAuth{ClientID: s.OAuth.ClientID, CallbackPort: s.OAuth.CallbackPort, Scopes: s.OAuth.Scopes}
	}
	if s.URL != "" { // some programs write empty ones, or ignore them
		server.Args, server.Env = nil, nil
	}
	return server
}

// dropDisabledServers removes the imported servers that must not or cannot start.
func (f *File) dropDisabledServers() {
	for _, name := range slices.Sorted(maps.Keys(f.imports.servers)) {
		file, what := f.imports.servers[name], "MCP server "+name
		if slices.Contains(f.disabledTools(), name+"_*") {
			f.noted(file, agentfiles.Note{What: what, Why: "it is disabled"})
		} else if err := f.checkServer(name); err != nil {
			f.leftOut(file, what, err)
		} else {
			f.took(file, what)
			continue
		}
		delete(f.doc.MCPServers, name)
	}
}

// checkServer returns what would be a mistake in an entry of mcp_servers.
func (f *File) checkServer(name string) error {
	alone := validator{File: &File{source: f.source, doc: document{MCPServers: map[string]mcpServer{name: f.doc.MCPServers[name]}}}}
	if alone.mcpServers(); alone.mistakes == nil {
		for _, o := range f.outer {
			alone.withinCeilings(o)
		}
	}
	if alone.mistakes != nil {
		return errors.Unwrap(alone.mistakes[0].Err) // without its place, which is in no file
	}
	return nil
}

// serverNames returns the names of the MCP servers, including those that are left out.
func (f *File) serverNames() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(f.doc.MCPServers)), maps.Keys(f.imports.servers)))))
}

// mayBeImported reports whether a tool or a pattern may belong to a server of mcp_files.
// Those files change without regard to this one, so such a name is never a mistake.
func (f *File) mayBeImported(name string) bool {
	for server := range f.imports.servers {
		if strings.HasPrefix(name, server+"_") {
			return true
		}
	}
	return f.imports.unknownServers && anyProjectMayOffer(name)
}

// disabledTools returns the names and patterns of every tool that is left out.
func (f *File) disabledTools() []string {
	patterns := slices.Clone(f.doc.DisableTools)
	for _, s := range f.imports.restricted {
		patterns = append(patterns, s.Disabled...)
	}
	for _, s := range f.imports.settings {
		patterns = append(patterns, s.Tools(policy.Deny)...)
	}
	return patterns
}

// offers reports whether a tool of a server may be offered, given the result of disabledTools.
func (f *File) offers(disabled []string, server, name string) bool {
	return !agentfiles.Matches(disabled, name) && !slices.ContainsFunc(f.imports.restricted, func(s agentfiles.Server) bool {
		return s.Name == server && s.Only != nil && !agentfiles.Matches(s.Only, name)
	})
}

// dropDisabledTools removes the tools of MCP servers that are left out.
func (f *File) dropDisabledTools(servers *mcpSet) {
	disabled := f.disabledTools()
	servers.tools, servers.names = nil, nil
	for _, client := range servers.clients {
		server, _ := client.Instructions()
		for _, t := range client.Tools() {
			if f.offers(disabled, server, t.Spec().Name) {
				servers.tools, servers.names = append(servers.tools, t), append(servers.names, t.Spec().Name)
			}
		}
	}
}

// restrictServers applies the names and patterns of MCP tools that are disabled or need approval.
func (f *File) restrictServers(cfg *paddock.Config, servers *mcpSet) {
	disabled := f.disabledTools()
	cfg.DisableTools = slices.DeleteFunc(slices.Clone(disabled), func(name string) bool { return !slices.Contains(builtinTools, name) })

	asked := toReviews(f.doc.InterruptOn, nil)
	for _, s := range f.imports.restricted {
		for _, pattern := range s.Asked {
			if _, set := asked[pattern]; !set {
				asked[pattern] = paddock.Review{}
			}
		}
	}
	patterns := slices.Sorted(maps.Keys(asked))
	for _, name := range servers.names {
		at := slices.IndexFunc(patterns, func(pattern string) bool { return agentfiles.Matches([]string{pattern}, name) })
		if _, set := cfg.InterruptOn[name]; !set && at >= 0 {
			cfg.InterruptOn[name] = asked[patterns[at]]
		}
	}
	for _, s := range f.imports.settings {
		patterns = append(patterns, s.Tools(policy.Interrupt)...)
	}
	for i, client := range servers.clients {
		server, _ := client.Instructions()
		cfg.ToolSources[i] = restrictedSource{client, func(name string) bool {
			// Approvals are fixed at the start, so a later tool that would need one cannot be offered.
			return f.offers(disabled, server, name) && (!servers.lacks(name) || !agentfiles.Matches(patterns, name))
		}}
	}
}

// A restrictedSource keeps the tools that a server adds later under the same restrictions.
type restrictedSource struct {
	*mcp.Client
	offers func(name string) bool
}

func (s restrictedSource) Tools() []tool.Tool { return s.filter(s.Client.Tools()) }

func (s restrictedSource) CurrentTools(ctx context.Context) ([]tool.Tool, error) {
	tools, err := s.Client.CurrentTools(ctx)
	return s.filter(tools), err
}

func (s restrictedSource) filter(tools []tool.Tool) []tool.Tool {
	return slices.DeleteFunc(slices.Clone(tools), func(t tool.Tool) bool { return !s.offers(t.Spec().Name) })
}

// isServerPattern reports whether a name is a server's prefix followed by a pattern, such as SERVER_*.
func isServerPattern(name string, servers []string) bool {
	return strings.Contains(name, "*") && isName(strings.ReplaceAll(name, "*", "x")) &&
		slices.ContainsFunc(servers, func(server string) bool { return strings.HasPrefix(name, server+"_") })
}

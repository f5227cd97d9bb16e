package config

import (
	"cmp"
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

	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/mcp"
	"github.com/paddock/paddock/tool"
)

type mcpOAuth struct {
	ClientID        string   `yaml:"client_id" doc:"A client that is registered with the issuer. Default: Paddock registers one."`
	ClientSecretEnv string   `yaml:"client_secret_env" doc:"The environment variable that holds that client's secret."`
	CallbackPort    int      `yaml:"callback_port" doc:"The port in the redirect address, http://127.0.0.1:PORT/callback. Default: any free one."`
	Scopes          []string `yaml:"scopes" doc:"The scopes to ask for. Default: those that the server names."`
}

var serverTypes = []string{"stdio", "http", "streamable-http", "sse"}

// kind returns the server's type as it is in serverTypes, or "".
func (s mcpServer) kind() string { return strings.ReplaceAll(strings.ToLower(s.Type), "_", "-") }

func (v *validator) mcpServers() {
	for name, server := range v.doc.MCPServers {
		oauth := cmp.Or(server.OAuth, new(mcpOAuth))
		switch place, kind := "mcp_servers."+name, server.kind(); {
		case !isName(name):
			v.fail(place, "the name is used as a prefix of tool names: use only letters, digits, _ and -")
		case kind == "ws" || kind == "websocket":
			v.fail(place+".type", "WebSocket servers are not supported: use the server's http or sse address")
		case kind != "" && !slices.Contains(serverTypes, kind):
			v.fail(place+".type", "unknown type %q: %s", server.Type, suggest.From(kind, serverTypes))
		case count(server.Command != "", server.URL != "") != 1:
			v.fail(place, "give either a command to start or a url to reach")
		case kind != "" && (kind == "stdio") != (server.Command != ""):
			v.fail(place+".type", "stdio goes with a command, and the other types with a url: change the type, or remove it")
		case server.URL != "" && (len(server.Args)+len(server.Env) > 0 || server.Dir != ""):
			v.fail(place, "args, env and dir belong to a command: remove them, or use headers")
		case server.Command != "" && len(server.Headers) > 0:
			v.fail(place+".headers", "headers belong to a url: use env")
		case server.Command != "" && server.OAuth != nil:
			v.fail(place+".oauth", "oauth belongs to a url: remove it")
		case oauth.ClientSecretEnv != "" && oauth.ClientID == "":
			v.fail(place+".oauth", "a secret belongs to a client: add client_id")
		case oauth.CallbackPort < 0 || oauth.CallbackPort > 65535:
			v.fail(place+".oauth.callback_port", "write a port from 1 to 65535")
		}
	}
}

// needsTrust reports whether a server waits for [File.Trust] even where nobody can be
// asked. That would break the scripts that use a plain entry, which only gets a warning.
func (s mcpServer) needsTrust() bool {
	hasDefault := func(value string) bool { return variablesIn(value) != nil && strings.Contains(value, ":-") }
	return s.Type != "" || s.OAuth != nil || variablesIn(s.Command+s.URL+strings.Join(s.Args, " ")) != nil ||
		slices.ContainsFunc(slices.AppendSeq(slices.Collect(maps.Values(s.Env)), maps.Values(s.Headers)), hasDefault)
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
			mistake := f.errorAt("mcp_servers."+name, "its tools are not offered: %w", f.masker().Error(errs[i]))
			if file := f.imports.servers[name]; file != "" {
				mistake.File, mistake.Line = f.shown(file), 0
			}
			warn(mistake.Error())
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
	if (f.imports.servers[name] != "" || f.doc.MCPServers[name].needsTrust()) && !f.Trusted() {
		return nil, errors.New("it starts only in a trusted project: read the file, then run: paddock trust")
	}
	server, err := f.resolveServer(name)
	if err != nil {
		return nil, err
	}
	return mcp.Connect(ctx, name, server)
}

// resolveServer returns an MCP server's settings with their variables expanded.
func (f *File) resolveServer(name string) (mcp.Server, error) {
	s, ok := f.doc.MCPServers[name]
	if !ok {
		return mcp.Server{}, fmt.Errorf("%s has no MCP server named %q: %s", f.name, name,
			suggest.From(name, slices.Sorted(maps.Keys(f.doc.MCPServers))))
	}
	var errs []error
	env, envErr := expand(s.Env)
	text := func(key, typed string) string {
		expanded, err := expandWith(env, key, typed) // a script for sh -c may name the entry's own variables
		errs = append(errs, err)
		return expanded
	}
	headers, headersErr := expand(s.Headers)
	server := mcp.Server{
		Command: f.commandPath(text("command", s.Command)), Env: env,
		URL: text("url", s.URL), Headers: headers, SSE: s.kind() == "sse",
		Tools: s.Tools, Timeout: time.Duration(s.Timeout),
	}
	for i, arg := range s.Args {
		server.Args = append(server.Args, text(item("args", i), arg))
	}
	if oauth := cmp.Or(s.OAuth, new(mcpOAuth)); s.Command != "" {
		server.Dir = f.hostPath(s.Dir)
	} else if dirs := tokenDirs(); dirs != nil {
		server.OAuth = &mcp.OAuth{
			TokenDir: dirs[0], ClientID: oauth.ClientID, ClientSecret: os.Getenv(oauth.ClientSecretEnv),
			CallbackPort: oauth.CallbackPort, Scopes: oauth.Scopes,
		}
		if oauth.ClientSecretEnv != "" && server.OAuth.ClientSecret == "" {
			errs = append(errs, fmt.Errorf("the OAuth client needs its secret: set %s", oauth.ClientSecretEnv))
		}
	}
	return server, errors.Join(append(errs, envErr, headersErr)...)
}

// tokenDirs returns the folders that may hold this user's OAuth tokens. New ones go in the first.
func tokenDirs() (dirs []string) {
	for _, dir := range personalDirs() {
		dirs = append(dirs, filepath.Join(dir, "tokens"))
	}
	return dirs
}

// MCPLogin signs this user in to one of the file's MCP servers. See [mcp.Login].
func (f *File) MCPLogin(ctx context.Context, name string, show func(address string)) error {
	server, err := f.resolveServer(name)
	if err != nil {
		return err
	}
	return f.masker().Error(mcp.Login(ctx, name, server, show))
}

// MCPLogout undoes [File.MCPLogin], and reports whether the user was signed in.
func (f *File) MCPLogout(name string) (bool, error) {
	server, err := f.resolveServer(name)
	if _, unknownURL := expandText("url", f.doc.MCPServers[name].URL); err != nil && (server.URL == "" || unknownURL != nil) {
		return false, err // no other variable is needed to find the tokens
	}
	return mcp.Logout(server)
}

// masker masks the credentials that the file names.
func (f *File) masker() *mask.Masker {
	var values []secret.Value
	secrets := f.secrets()
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		values = append(values, secret.Known(name, secrets[name])...)
	}
	return mask.New(values)
}

// commandPath makes a program's path absolute. A bare name is left to be found on
// PATH, and a path that begins with a variable may turn out to be absolute.
func (f *File) commandPath(typed string) string {
	if typed == "" || filepath.Base(typed) == typed || strings.HasPrefix(typed, "${") {
		return typed
	}
	return f.hostPath(typed)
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

package agentfiles

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const maxServers = 100

// A Server is an MCP server. Its values may refer to variables, as ${NAME} or ${NAME:-default}.
type Server struct {
	Name, Type, Command, Dir, URL string
	Args                          []string
	Env, Headers                  map[string]string
	OAuth                         *OAuth
	Timeout                       time.Duration
	// Only, unless it is nil, matches the tools to offer. Disabled matches those to leave
	// out, and Asked those that need approval. All use the names that the agent sees.
	Only, Disabled, Asked []string
}

// OAuth holds the settings of a server's sign-in.
type OAuth struct {
	ClientID     string
	CallbackPort int
	Scopes       []string
}

// A text is a string that may be written as a number or a boolean.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	if strings.ContainsAny(string(data[:1]), `"[{n`) {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = text(data)
	return nil
}

// A serverEntry has the keys of all the agents, which do not conflict.
type serverEntry struct {
	Type, Transport, Command, URL, Cwd string
	Args                               []text
	Env, Headers                       map[string]text
	Disabled                           bool
	AllowedTools, DisabledTools        []string
	HeadersHelper                      string
	OAuth                              *struct {
		ClientID      string
		CodexClientID string `json:"client_id"`
		CallbackPort  int
		Scopes        string
	}

	Enabled        *bool
	EnvVars        []string          `json:"env_vars"`
	BearerVariable string            `json:"bearer_token_env_var"`
	HTTPHeaders    map[string]string `json:"http_headers"`
	EnvHTTPHeaders map[string]string `json:"env_http_headers"`
	EnabledTools   []string          `json:"enabled_tools"`
	DisabledNames  []string          `json:"disabled_tools"`
	ToolTimeout    float64           `json:"tool_timeout_sec"`
	ApprovalMode   string            `json:"default_tools_approval_mode"`
	Tools          json.RawMessage
}

// ReadServers reads the MCP servers of a .mcp.json, or of Codex's config.toml.
func ReadServers(name string) (servers []Server, notes []Note, err error) {
	top, err := readObject(name)
	if err != nil {
		return nil, nil, err
	}
	key := "mcpServers"
	if isTOML(name) {
		key = "mcp_servers"
	} else if len(top) > 0 && top[key] == nil {
		return nil, nil, errors.New("it has no mcpServers")
	}
	var entries object
	if err := decode(top[key], &entries); err != nil {
		return nil, nil, fmt.Errorf("%s %w", key, err)
	}
	if len(entries) > maxServers {
		return nil, nil, fmt.Errorf("it has more than %d servers", maxServers)
	}
	for _, server := range slices.Sorted(maps.Keys(entries)) {
		var entry serverEntry
		err := decode(entries[server], &entry)
		if err == nil && entry.HeadersHelper != "" {
			err = errors.New("a program cannot give its headers: use ${NAME} in headers")
		}
		if err != nil {
			notes = append(notes, Note{What: "MCP server " + server, Why: err.Error()})
		} else {
			servers = append(servers, entry.server(safeName(server, ""), ProjectOf(name)))
		}
	}
	return servers, notes, nil
}

func (e serverEntry) server(name, project string) Server {
	// Claude Code sets this variable for the servers that it starts.
	inProject := strings.NewReplacer("${CLAUDE_PROJECT_DIR}", project, "${CLAUDE_PROJECT_DIR:-.}", project).Replace
	s := Server{
		Name: name, Type: cmp.Or(e.Type, e.Transport), Command: inProject(e.Command), URL: e.URL,
		Env: map[string]string{}, Headers: map[string]string{}, Timeout: time.Duration(min(max(e.ToolTimeout, 0), 86_400) * float64(time.Second)),
	}
	if s.Command != "" {
		if s.Dir = inProject(e.Cwd); !filepath.IsAbs(s.Dir) && !strings.HasPrefix(s.Dir, "~/") {
			s.Dir = filepath.Join(project, s.Dir)
		}
		if filepath.Base(s.Command) != s.Command && !filepath.IsAbs(s.Command) && !strings.ContainsAny(s.Command[:1], "$~") {
			s.Command = filepath.Join(s.Dir, s.Command)
		}
	}
	for _, arg := range e.Args {
		s.Args = append(s.Args, inProject(string(arg)))
	}
	for _, variable := range e.EnvVars {
		s.Env[variable] = "${" + variable + ":-}"
	}
	for variable, value := range e.Env {
		s.Env[variable] = inProject(string(value))
	}
	for header, value := range e.Headers {
		s.Headers[header] = string(value)
	}
	maps.Copy(s.Headers, e.HTTPHeaders)
	for header, variable := range e.EnvHTTPHeaders {
		s.Headers[header] = "${" + variable + "}"
	}
	if e.BearerVariable != "" {
		s.Headers["Authorization"] = "Bearer ${" + e.BearerVariable + "}"
	}
	if o := e.OAuth; o != nil {
		s.OAuth = &OAuth{cmp.Or(o.ClientID, o.CodexClientID), o.CallbackPort, strings.Fields(o.Scopes)}
	}
	e.restrict(&s)
	return s
}

func (e serverEntry) restrict(s *Server) {
	// Deep Agents accepts a tool's name with or without the server's.
	patterns := func(tools ...string) []string {
		list := []string{}
		for _, tool := range tools {
			if tool = safeName(tool, "*?"); strings.HasPrefix(tool, s.Name+"_") {
				list = append(list, tool)
			}
			list = append(list, s.Name+"_"+tool)
		}
		return list
	}
	if e.EnabledTools != nil || e.AllowedTools != nil {
		s.Only = patterns(slices.Concat(e.EnabledTools, e.AllowedTools)...)
	}
	if s.Disabled = patterns(slices.Concat(e.DisabledNames, e.DisabledTools)...); e.Disabled || e.Enabled != nil && !*e.Enabled {
		s.Disabled = patterns("*")
	}
	asks := func(mode string) bool { return mode != "" && mode != "auto" && mode != "approve" }
	if asks(e.ApprovalMode) {
		s.Asked = patterns("*")
	}
	var tools map[string]struct {
		ApprovalMode string `json:"approval_mode"`
	}
	_ = decode(e.Tools, &tools) // other programs give this key other meanings
	for _, tool := range slices.Sorted(maps.Keys(tools)) {
		if asks(tools[tool].ApprovalMode) {
			s.Asked = append(s.Asked, patterns(tool)...)
		}
	}
}

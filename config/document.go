package config

import (
	"errors"
	"strings"

	"github.com/paddock/paddock/internal/text/units"
	"github.com/paddock/paddock/policy"
)

// The types of this file are paddock.yaml. A test derives paddock.schema.json
// from them, and the doc tags are its descriptions.

type document struct {
	Name           string               `yaml:"name" doc:"The assistant's id on the server. Default: agent."`
	Model          model                `yaml:"model" doc:"PROVIDER:NAME, or that as name with settings."`
	SystemPrompt   string               `yaml:"system_prompt" doc:"The agent's own instructions."`
	BasePrompt     *string              `yaml:"base_prompt" doc:"Replaces Paddock's general guidance."`
	Mounts         map[string]mount     `yaml:"mounts" doc:"Where files live, by absolute path. The longest prefix wins, and / is state unless named."`
	Memory         []string             `yaml:"memory" doc:"Files that go into the system prompt."`
	Skills         []string             `yaml:"skills" doc:"Folders of skills."`
	Permissions    []rule               `yaml:"permissions" doc:"The first matching rule decides. No match allows."`
	InterruptOn    map[string]review    `yaml:"interrupt_on" doc:"Tools whose calls wait for approval, by name."`
	DisableTools   []string             `yaml:"disable_tools" doc:"Built-in tools to leave out."`
	Sandbox        *sandboxSection      `yaml:"sandbox" doc:"Offers the execute tool."`
	Subagents      []subagent           `yaml:"subagents" doc:"Agents that the task tool can give work to."`
	GeneralPurpose *bool                `yaml:"general_purpose" doc:"Whether there is a general-purpose subagent. Default: true."`
	MCPServers     map[string]mcpServer `yaml:"mcp_servers" doc:"Servers whose tools are offered as SERVER_TOOL."`
	OutputSchema   map[string]any       `yaml:"output_schema" doc:"The JSON Schema of an object that each turn must end with."`
	Limits         limits               `yaml:"limits" doc:"Bounds on the work that follows one prompt."`
	Server         serverSection        `yaml:"server" doc:"Settings of paddock serve."`
}

type model struct {
	Name           string         `yaml:"name" doc:"anthropic:NAME, openai:NAME, openai-compatible:NAME, ollama:NAME or script:FILE."`
	BaseURL        string         `yaml:"base_url" doc:"The provider's address."`
	APIKeyEnv      string         `yaml:"api_key_env" doc:"The environment variable that holds the key, in place of the provider's usual one."`
	ContextWindow  int            `yaml:"context_window" doc:"Tokens of input and output together."`
	MaxOutput      int            `yaml:"max_output" doc:"Tokens of one reply."`
	Temperature    *float64       `yaml:"temperature" doc:"Default: the provider's."`
	Effort         string         `yaml:"effort" doc:"Reasoning effort, such as low or high."`
	ThinkingBudget int            `yaml:"thinking_budget" doc:"Tokens of thinking, for Claude models before 4.6."`
	Images         bool           `yaml:"images" doc:"Says that a model of an unknown family accepts images."`
	MaxRetries     *int           `yaml:"max_retries" doc:"Default: 4."`
	StallTimeout   units.Duration `yaml:"stall_timeout" doc:"The longest silence before a retry. Default: 10m."`
}

func (m *model) SetShorthand(name string) error {
	m.Name = name
	return nil
}

type mount struct {
	State    bool   `yaml:"state" doc:"Files live in their thread."`
	Disk     string `yaml:"disk" doc:"A host folder, relative to this file."`
	Store    string `yaml:"store" doc:"A namespace in the database, shared by threads."`
	S3       string `yaml:"s3" doc:"s3://BUCKET/PREFIX."`
	ReadOnly bool   `yaml:"read_only" doc:"Denies every write."`
	PerUser  bool   `yaml:"per_user" doc:"With store: a tree for each authenticated user."`
	Endpoint string `yaml:"endpoint" doc:"With s3: the service's URL."`
	Region   string `yaml:"region" doc:"With s3: the bucket's region."`
}

const mountKinds = "state, {disk: FOLDER}, {store: NAMESPACE} or {s3: s3://BUCKET/PREFIX}"

func (m *mount) SetShorthand(text string) error {
	if m.State = strings.EqualFold(text, "state"); !m.State {
		return errors.New("say what kind of mount this is: " + mountKinds)
	}
	return nil
}

type rule struct {
	Operations []policy.Op `yaml:"operations" doc:"read, write or both."`
	Paths      []string    `yaml:"paths" doc:"Absolute glob patterns."`
	Mode       policy.Mode `yaml:"mode" doc:"Default: allow."`
}

type review struct {
	AllowedDecisions []string `yaml:"allowed_decisions" doc:"Any of approve, edit, reject and respond. Default: all."`
	Description      string   `yaml:"description" doc:"Shown to the reviewer."`
	off              bool
}

func (r *review) SetShorthand(text string) error {
	if r.off = strings.EqualFold(text, "false"); !r.off && !strings.EqualFold(text, "true") {
		return errors.New("write true, false or {allowed_decisions: [approve, reject]}")
	}
	return nil
}

type sandboxSection struct {
	Enabled    *bool             `yaml:"enabled" doc:"Default: true, if there is a sandbox section."`
	Workdir    string            `yaml:"workdir" doc:"Where commands start. Default: /workspace, or else a disk mount."`
	Timeout    units.Duration    `yaml:"timeout" doc:"The longest that a command may run. Default: 2m."`
	Scratch    []string          `yaml:"scratch" doc:"Patterns that commands may write whatever the rules say. Only later commands see what they write there."`
	Commands   commands          `yaml:"commands" doc:"Commands by their leading words."`
	Env        map[string]string `yaml:"env" doc:"Added to the commands' environment."`
	Expose     []string          `yaml:"expose" doc:"Host paths that commands may read."`
	Network    []string          `yaml:"network" doc:"Hosts that commands may reach. Default: none."`
	Unconfined bool              `yaml:"unconfined" doc:"Runs commands on the host, outside the rules, each after approval."`
	Launcher   string            `yaml:"launcher" doc:"namespaces or bubblewrap. Default: the first that works."`
	Limits     sandboxLimits     `yaml:"limits" doc:"Bounds on one command."`
}

type commands struct {
	Allow []string `yaml:"allow" doc:"Need no approval under interrupt_on."`
	Deny  []string `yaml:"deny" doc:"Are refused."`
}

type sandboxLimits struct {
	Output    units.Size `yaml:"output" doc:"Output that is kept. Default: 1MiB."`
	Processes int        `yaml:"processes" doc:"Processes and threads. Default: 1024."`
	Memory    units.Size `yaml:"memory" doc:"Default: 8GiB."`
	Writes    units.Size `yaml:"writes" doc:"Bytes written. Default: 4GiB."`
}

type subagent struct {
	Name         string            `yaml:"name" doc:"How the task tool names it."`
	Description  string            `yaml:"description" doc:"Tells the parent what to use it for."`
	SystemPrompt string            `yaml:"system_prompt" doc:"Its own instructions."`
	Model        *model            `yaml:"model" doc:"Default: the parent's."`
	Tools        []string          `yaml:"tools" doc:"The parent's tools that it keeps. Default: all."`
	Skills       []string          `yaml:"skills" doc:"Folders of skills."`
	Permissions  []rule            `yaml:"permissions" doc:"Narrow the parent's: the stricter verdict holds."`
	InterruptOn  map[string]review `yaml:"interrupt_on" doc:"Adds to the parent's."`
	Steps        int               `yaml:"steps" doc:"Model calls for each task. Default: limits.steps."`
}

type mcpServer struct {
	Command string            `yaml:"command" doc:"Starts a server that speaks on its standard input and output."`
	Args    []string          `yaml:"args" doc:"The command's arguments."`
	Env     map[string]string `yaml:"env" doc:"The command's environment. ${NAME} is Paddock's variable of that name."`
	Dir     string            `yaml:"dir" doc:"The command's folder. Default: this file's."`
	URL     string            `yaml:"url" doc:"A server that speaks streamable HTTP."`
	Headers map[string]string `yaml:"headers" doc:"Sent to the URL. ${NAME} is Paddock's variable of that name."`
	Tools   []string          `yaml:"tools" doc:"The tools to offer, by the server's own names. Default: all."`
	Timeout units.Duration    `yaml:"timeout" doc:"Of each call. Default: 2m."`
}

type limits struct {
	Steps     int `yaml:"steps" doc:"Model calls of one agent. Default: 10000."`
	Tokens    int `yaml:"tokens" doc:"Tokens of the agent and its subagents. Default: no limit."`
	Repeats   int `yaml:"repeats" doc:"How often the same call may fail or be rejected. Default: 4."`
	Subagents int `yaml:"subagents" doc:"Subagents at work at once. Default: 4."`
}

type serverSection struct {
	Keys         []key          `yaml:"keys" doc:"Who may use the API."`
	CORSOrigins  []string       `yaml:"cors_origins" doc:"Origins whose pages may call the API."`
	AllowedHosts []string       `yaml:"allowed_hosts" doc:"More Host names for a server without keys."`
	MaxBody      units.Size     `yaml:"max_body" doc:"The largest request."`
	MaxRuns      int            `yaml:"max_runs" doc:"Runs at work at once."`
	Retention    units.Duration `yaml:"retention" doc:"Threads unchanged for this long are deleted. Default: never."`
}

type key struct {
	User      string `yaml:"user" doc:"Whose key it is."`
	KeyEnv    string `yaml:"key_env" doc:"The environment variable that holds the key."`
	KeySHA256 string `yaml:"key_sha256" doc:"The key's SHA-256, in hexadecimal."`
	Reviewer  bool   `yaml:"reviewer" doc:"Makes the user a reviewer."`
}

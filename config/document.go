package config

import (
	"errors"
	"strings"

	"github.com/paddock/paddock/internal/text/units"
	"github.com/paddock/paddock/policy"
)

// The types in this file define the structure of paddock.yaml. A test generates
// paddock.schema.json from them, using the doc tags as descriptions.

type document struct {
	Name           string               `yaml:"name" doc:"The assistant's id on the server. Default: agent."`
	Model          model                `yaml:"model" doc:"The model: either PROVIDER:NAME, or a mapping with name and other settings. Default: that of the personal or managed file."`
	SystemPrompt   string               `yaml:"system_prompt" doc:"The agent's own instructions."`
	BasePrompt     *string              `yaml:"base_prompt" doc:"Replaces Paddock's general guidance."`
	Mounts         map[string]mount     `yaml:"mounts" doc:"Where files live, by absolute path. The longest prefix wins, and / is a state mount by default."`
	Memory         []string             `yaml:"memory" doc:"Files that go into the system prompt, and folders of rule files such as .claude/rules."`
	Skills         []string             `yaml:"skills" doc:"Folders of skills."`
	Commands       []string             `yaml:"commands" doc:"Folders of custom commands, which a person runs as /NAME."`
	Permissions    []rule               `yaml:"permissions" doc:"Rules for file access. The first matching rule decides, and access is allowed if none matches."`
	InterruptOn    map[string]review    `yaml:"interrupt_on" doc:"Tools whose calls wait for approval, by name."`
	Webhooks       []webhook            `yaml:"webhooks" doc:"Services to tell when a thread starts and stops waiting for approval."`
	Hooks          []hook               `yaml:"hooks" doc:"Commands that run in the sandbox before or after a tool call, or at the end of a turn."`
	DisableTools   []string             `yaml:"disable_tools" doc:"Built-in or MCP tools to leave out. SERVER_* is all of a server's."`
	AskUser        bool                 `yaml:"ask_user" doc:"Offers the ask_user tool, with which the agent asks a person a question."`
	Sandbox        *sandboxSection      `yaml:"sandbox" doc:"Enables the execute tool, which runs commands in a sandbox."`
	Subagents      []subagent           `yaml:"subagents" doc:"Agents that the task tool can give work to."`
	SubagentFiles  []string             `yaml:"subagent_files" doc:"Host folders of subagents in Markdown, such as .claude/agents. A later one wins."`
	GeneralPurpose *bool                `yaml:"general_purpose" doc:"Whether there is a general-purpose subagent. Default: true."`
	MaskSecrets    *bool                `yaml:"mask_secrets" doc:"Whether the values in denied files, and Paddock's own credentials, are masked. Default: true."`
	MCPServers     map[string]mcpServer `yaml:"mcp_servers" doc:"Servers whose tools are offered as SERVER_TOOL."`
	MCPFiles       []string             `yaml:"mcp_files" doc:"Host files of MCP servers, such as .mcp.json or .codex/config.toml. A later one wins."`
	SettingsFiles  []string             `yaml:"settings_files" doc:"Host files such as .claude/settings.local.json, whose deny and ask rules apply too."`
	OutputSchema   map[string]any       `yaml:"output_schema" doc:"The JSON Schema of an object that each turn must end with."`
	Rubric         *rubric              `yaml:"rubric" doc:"What a second model checks before a turn may end: either the criteria, or a mapping with them."`
	Limits         limits               `yaml:"limits" doc:"Limits on the work that follows one prompt."`
	Server         serverSection        `yaml:"server" doc:"Settings of paddock serve."`
}

type model struct {
	Name           string            `yaml:"name" doc:"anthropic:NAME, openai:NAME, openai-compatible:NAME, ollama:NAME, azure:DEPLOYMENT, gemini:NAME, vertex:NAME, bedrock:ID or script:FILE."`
	BaseURL        string            `yaml:"base_url" doc:"The provider's address."`
	APIKeyEnv      string            `yaml:"api_key_env" doc:"The environment variable that holds the key, instead of the provider's usual one."`
	ContextWindow  int               `yaml:"context_window" doc:"The model's limit on input and output together, in tokens."`
	MaxOutput      int               `yaml:"max_output" doc:"The maximum length of one reply, in tokens."`
	Temperature    *float64          `yaml:"temperature" doc:"The sampling temperature. Default: the provider's."`
	Effort         string            `yaml:"effort" doc:"Reasoning effort, such as low or high."`
	ThinkingBudget int               `yaml:"thinking_budget" doc:"The token budget for thinking, for Claude before 4.6 and Gemini before 3."`
	Images         bool              `yaml:"images" doc:"Whether the model accepts images. Needed only for model families that Paddock does not know."`
	MaxRetries     *int              `yaml:"max_retries" doc:"How many times a failed request is retried. Default: 4."`
	StallTimeout   units.Duration    `yaml:"stall_timeout" doc:"How long to wait for more of a reply before retrying. Default: 10m."`
	Headers        map[string]string `yaml:"headers" doc:"HTTP headers to send. ${NAME} expands to a variable of Paddock's environment."`
	Price          *price            `yaml:"price" doc:"The model's price, in dollars per million tokens. Default: the list price, if Paddock knows it."`
	Fallback       []fallback        `yaml:"fallback" doc:"Models to try in order when retries run out, each with its own settings."`
}

// A fallback is a model that has no fallback of its own.
type fallback model

func (f *fallback) SetShorthand(name string) error { return (*model)(f).SetShorthand(name) }

type price struct {
	Input      *float64 `yaml:"input" doc:"The price of input."`
	Output     *float64 `yaml:"output" doc:"The price of output."`
	CacheRead  float64  `yaml:"cache_read" doc:"The price of input that is read from the cache. Default: that of input."`
	CacheWrite float64  `yaml:"cache_write" doc:"The price of input that is written to the cache. Default: that of input."`
}

func (m *model) SetShorthand(name string) error {
	m.Name = name
	return nil
}

type mount struct {
	State    bool   `yaml:"state" doc:"Keeps the files in the thread."`
	Disk     string `yaml:"disk" doc:"A host folder, relative to this file."`
	Store    string `yaml:"store" doc:"A namespace in the database, shared by threads."`
	S3       string `yaml:"s3" doc:"An S3 location, as s3://BUCKET/PREFIX."`
	ReadOnly bool   `yaml:"read_only" doc:"Denies every write."`
	PerUser  bool   `yaml:"per_user" doc:"With store: gives each authenticated user separate files."`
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
	Operations  []policy.Op `yaml:"operations" doc:"read, write or both."`
	Paths       []string    `yaml:"paths" doc:"Absolute glob patterns."`
	Mode        policy.Mode `yaml:"mode" doc:"The verdict when the rule matches. Default: allow."`
	Approvers   *approvers  `yaml:"approvers" doc:"With the mode interrupt: who must approve."`
	AcceptEdits bool        `yaml:"accept_edits" doc:"With the mode interrupt: the rule does not ask while a thread is in accept-edits mode."`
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
	Enabled    *bool             `yaml:"enabled" doc:"Whether the sandbox is on. Default: true, if there is a sandbox section."`
	Workdir    string            `yaml:"workdir" doc:"Where commands start. Default: /workspace, or else a disk mount."`
	Timeout    units.Duration    `yaml:"timeout" doc:"The longest that a command may run. Default: 2m."`
	Scratch    []string          `yaml:"scratch" doc:"Patterns that commands may write whatever the rules say. Only later commands see what they write there."`
	Commands   commands          `yaml:"commands" doc:"Commands to allow or deny, matched by their leading words."`
	Env        map[string]string `yaml:"env" doc:"Added to the commands' environment."`
	Expose     []string          `yaml:"expose" doc:"Host paths that commands may read."`
	Network    []networkEntry    `yaml:"network" doc:"Hosts that commands may reach, each a name or a mapping with host. Default: none."`
	AskHosts   bool              `yaml:"ask_hosts" doc:"Lets a command name more hosts, which a person approves for that command."`
	Unconfined bool              `yaml:"unconfined" doc:"Runs commands on the host, outside the rules, each after approval."`
	Isolation  string            `yaml:"isolation" doc:"auto (the default), namespaces, landlock, seatbelt or container. A named one never falls back to another."`
	Image      string            `yaml:"image" doc:"The image that commands run in under container isolation."`
	Runtime    []string          `yaml:"runtime" doc:"The command that runs containers, such as [podman] or [docker]. Default: the first on PATH."`
	Launcher   string            `yaml:"launcher" doc:"namespaces or bubblewrap. Default: the first that works."`
	Limits     sandboxLimits     `yaml:"limits" doc:"Limits on one command."`
}

type commands struct {
	Allow []string `yaml:"allow" doc:"Commands that need no approval under interrupt_on."`
	Deny  []string `yaml:"deny" doc:"Commands that are refused."`
}

type sandboxLimits struct {
	Output    units.Size `yaml:"output" doc:"The maximum output that is kept. Default: 1MiB."`
	Processes int        `yaml:"processes" doc:"The maximum number of processes and threads. Default: 1024."`
	Memory    units.Size `yaml:"memory" doc:"The maximum memory. Default: 8GiB."`
	Writes    units.Size `yaml:"writes" doc:"The maximum number of bytes written. Default: 4GiB."`
}

type subagent struct {
	Name         string            `yaml:"name" doc:"The name by which the task tool selects the subagent."`
	Description  string            `yaml:"description" doc:"Tells the parent what to use the subagent for."`
	SystemPrompt string            `yaml:"system_prompt" doc:"The subagent's own instructions."`
	Model        *model            `yaml:"model" doc:"The subagent's model. Default: the parent's."`
	Tools        []string          `yaml:"tools" doc:"The parent's tools that the subagent may use. Default: all."`
	Skills       []string          `yaml:"skills" doc:"Folders of skills."`
	Permissions  []rule            `yaml:"permissions" doc:"Rules that apply in addition to the parent's. The stricter verdict wins."`
	InterruptOn  map[string]review `yaml:"interrupt_on" doc:"Tools that need approval, in addition to the parent's."`
	Steps        int               `yaml:"steps" doc:"The maximum number of model calls for each task. Default: limits.steps."`
	OutputSchema map[string]any    `yaml:"output_schema" doc:"The JSON Schema of an object that the subagent returns in place of a report."`
	Background   bool              `yaml:"background" doc:"Lets the agent also run the subagent in the background, with start_async_task."`
}

type mcpServer struct {
	Type    string            `yaml:"type" doc:"stdio, http, streamable-http or sse. Default: stdio with a command, and http with a url."`
	Command string            `yaml:"command" doc:"The command that starts a server that uses standard input and output."`
	Args    []string          `yaml:"args" doc:"The command's arguments."`
	Env     map[string]string `yaml:"env" doc:"The command's environment. ${NAME} expands to a variable of Paddock's environment."`
	Dir     string            `yaml:"dir" doc:"The command's working folder. Default: this file's folder."`
	URL     string            `yaml:"url" doc:"The URL of a server that uses HTTP."`
	OAuth   *mcpOAuth         `yaml:"oauth" doc:"Settings for paddock mcp login. Most servers need none."`
	Headers map[string]string `yaml:"headers" doc:"HTTP headers to send. ${NAME} expands to a variable of Paddock's environment."`
	Tools   []string          `yaml:"tools" doc:"The tools to offer, by the server's own names. Default: all."`
	Timeout units.Duration    `yaml:"timeout" doc:"The time limit for each call. Default: 2m."`
}

type limits struct {
	Steps     int     `yaml:"steps" doc:"The maximum number of model calls by one agent. Default: 10000."`
	Tokens    int     `yaml:"tokens" doc:"The maximum number of tokens used by the agent and its subagents. Default: no limit."`
	Repeats   int     `yaml:"repeats" doc:"How many times the same call may fail or be rejected. It may give the same result twice as many times in a row. Default: 4."`
	Subagents int     `yaml:"subagents" doc:"The maximum number of subagents running at once. Default: 4."`
	Cost      float64 `yaml:"cost" doc:"The most dollars that the agent and its subagents may spend. Default: no limit."`
}

type serverSection struct {
	Keys         []key          `yaml:"keys" doc:"Who may use the API."`
	OIDC         *oidcSection   `yaml:"oidc" doc:"Accepts the ID tokens of an OpenID Connect issuer, beside the keys."`
	PublicURL    string         `yaml:"public_url" doc:"Where people reach the web UI. Webhook events link to it."`
	CORSOrigins  []string       `yaml:"cors_origins" doc:"Origins whose pages may call the API."`
	AllowedHosts []string       `yaml:"allowed_hosts" doc:"Extra Host header values that a server without keys accepts."`
	MaxBody      units.Size     `yaml:"max_body" doc:"The maximum size of a request body."`
	MaxRuns      int            `yaml:"max_runs" doc:"The maximum number of runs in progress at once."`
	Retention    units.Duration `yaml:"retention" doc:"Threads unchanged for this long are deleted. Default: never."`
}

type key struct {
	User      string   `yaml:"user" doc:"The user that the key identifies."`
	KeyEnv    string   `yaml:"key_env" doc:"The environment variable that holds the key."`
	KeySHA256 string   `yaml:"key_sha256" doc:"The key's SHA-256, in hexadecimal."`
	Reviewer  bool     `yaml:"reviewer" doc:"Makes the user a reviewer."`
	Groups    []string `yaml:"groups" doc:"The user's groups, which a rule may name as its approvers."`
}

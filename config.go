package paddock

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/tool"
)

// Config describes an agent. Only Model is required.
type Config struct {
	// Name identifies the agent in a store and on a server. The default is "agent".
	Name  string
	Model llm.Model
	// Fallback lists the models to try, in order, when a request fails with
	// [llm.ErrUnavailable]. The agent sends an [EventWarning], and keeps to the model
	// that answers for the rest of the run.
	Fallback []llm.Model
	// SystemPrompt holds your instructions to the agent.
	SystemPrompt string
	// BasePrompt, if not nil, replaces Paddock's own part of the system prompt,
	// which describes how to work, the mounts and the rules. Memory and skills are
	// still added.
	BasePrompt *string

	// Tools are added to the built-in tools. A tool with the name of a built-in
	// tool replaces it.
	Tools []tool.Tool
	// ToolSources keep Tools up to date. Before each step, the tools that a source has
	// gained, changed or lost since its start are added, replaced or removed. Put those
	// that it starts with in Tools; any that you leave out stay out.
	ToolSources []tool.Source
	// DisableTools names built-in tools to leave out.
	DisableTools []string
	// AskUser offers the ask_user tool. A call of it pauses the thread with an
	// [Action] that has a Question, which a [Respond] decision answers.
	AskUser bool
	// Sandbox, if not nil, enables the execute tool, which runs shell commands, and
	// the job tool. If this machine cannot confine commands, both are left out and
	// [Info.Warnings] says why.
	Sandbox *sandbox.Config

	// Mounts say where files are stored. If no mount has the path "/", files
	// outside the mounts are stored with the thread.
	Mounts []backend.Mount
	// Memory lists files to include in the system prompt, with the files that they
	// import as @path. A folder stands for the Markdown files below it, of which those
	// with "paths" in their front matter load only when the agent uses a matching
	// file. All are read again on every run.
	Memory []string
	// Skills lists folders of skills in the Agent Skills format.
	Skills []string
	// Commands lists folders of Markdown files, each of which is a [Command].
	Commands []string

	// Permissions are the rules for reading and writing files. They apply to every
	// tool, command and subagent. The first matching rule decides.
	Permissions []policy.Rule
	// InterruptOn names tools whose calls need approval. It adds to Permissions and
	// never loosens them.
	InterruptOn map[string]Review
	// Layers are restrictions from outside the project, such as an organization's.
	// Nothing else in the configuration loosens them.
	Layers []Layer
	// ProtectedPaths are host paths that the agent cannot change, whatever
	// Permissions say.
	ProtectedPaths []string
	// HiddenPaths are host paths that the agent can neither read nor change,
	// whatever Permissions say. The store's own files are always hidden.
	HiddenPaths []string
	// Secrets holds values to mask, by name, besides those in the files that
	// Permissions deny and the models' keys. A masked value is replaced in all that
	// the model, events, the thread and a [Workspace] show.
	Secrets map[string]string
	// DisableMasking leaves every secret value as it is.
	DisableMasking bool

	// Webhooks are told when a thread starts and stops waiting for approval.
	Webhooks []Webhook
	// PublicURL is where people reach the server's web UI, such as
	// "https://paddock.example.com". If it is set, webhook events link to their approval.
	PublicURL string

	// Subagents are agents to which this agent can give work through the task tool.
	// A subagent named "general-purpose" is added, unless Subagents already has one
	// or DisableGeneralPurpose is set.
	Subagents             []Subagent
	DisableGeneralPurpose bool

	// OutputSchema, if set, is the JSON Schema of an object that the agent must
	// return at the end of each turn. See [SchemaFor] and [Result.Output].
	OutputSchema json.RawMessage
	// Rubric, if not nil, is checked by a second model before a turn may end.
	Rubric *Rubric
	// Hooks are commands that run, in order, around the calls of the agent and its
	// subagents, and at the end of each turn. They need Sandbox.
	Hooks []Hook

	// Middleware wraps model and tool calls. The first element is the outermost.
	Middleware []Middleware
	Limits     Limits
	// Store keeps threads, approvals and the audit log. If Store is nil, the agent
	// uses [store.Memory]. The caller is responsible for closing the store.
	Store *store.Store
}

// A Layer restricts an agent and its subagents. Each layer is judged by itself, and
// the strictest verdict among the layers and [Config.Permissions] wins.
type Layer struct {
	// Name appears in the layer's verdicts. It is required, and is usually a file's path.
	Name string
	// Permissions are rules as in [Config]. A deny or interrupt pattern that begins
	// with "/**/" also matches the host path of a file on a disk mount. Memory and
	// skills get no exception from a catch-all rule.
	Permissions []policy.Rule
	// InterruptOn names tools whose calls need approval, even for a command that the
	// sandbox's settings allow. It may name tools that the agent lacks.
	InterruptOn map[string]Review
}

// A Review configures the approval of one tool's calls. With the zero value,
// every call needs approval and the reviewer may make any decision.
type Review struct {
	// Decisions lists what the reviewer may decide. If it is empty, every type of
	// decision is allowed.
	Decisions []DecisionType
	// Description, if set, replaces the default [Action.Description].
	Description string
	// When, if not nil, reports whether a call with these arguments needs approval.
	// If When is nil, every call does.
	When func(args json.RawMessage) bool
}

// A Subagent works on one task in a conversation of its own. It shares its
// parent's files and memory, and cannot delegate further.
type Subagent struct {
	Name string
	// Description tells the parent what to use the subagent for.
	Description  string
	SystemPrompt string
	// Model is the subagent's model. The default is the parent's model, with the
	// parent's fallback models.
	Model llm.Model
	// Fallback is as in [Config].
	Fallback []llm.Model
	// Tools are added to the parent's tools.
	Tools []tool.Tool
	// OnlyTools, if not nil, names the only tools that the subagent keeps.
	OnlyTools []string
	Skills    []string
	// Permissions and InterruptOn apply in addition to the parent's. Where
	// they differ, the stricter verdict wins.
	Permissions []policy.Rule
	InterruptOn map[string]Review
	// Steps limits the model calls of each of the subagent's tasks. The default is
	// [Limits.Steps].
	Steps int
	// OutputSchema, if set, is the JSON Schema of an object that the subagent must
	// end with. The parent receives that object in place of a report.
	OutputSchema json.RawMessage
	// Background lets the parent also start the subagent with start_async_task, and
	// go on working meanwhile. A turn ends only once its background tasks have.
	Background bool
}

// Limits bound the work that follows one prompt, including work after a pause.
// A zero field means the default. A run that reaches the Steps, Tokens, Cost or
// Repeats limit fails with [ErrLimit].
type Limits struct {
	// Steps is the maximum number of model calls by the agent, or by one
	// subagent. The default is 10,000.
	Steps int
	// Tokens is the maximum number of tokens that the agent and its subagents may
	// use together. By default there is no limit.
	Tokens int
	// Repeats is how many times the same call may fail or be rejected. It may
	// succeed with the same result twice as many times in a row. The default is 4.
	Repeats int
	// Subagents is the maximum number of subagents that run at once. The default is
	// 4.
	Subagents int
	// Cost is the most dollars that the agent, its subagents and its summaries may
	// cost together. It is checked before each step, and every model must have a
	// price. By default there is no limit.
	Cost float64
}

// SchemaFor returns the JSON Schema of the Go type T, for use as
// [Config.OutputSchema]. The caller can then unmarshal [Result.Output] into a
// T.
func SchemaFor[T any]() (json.RawMessage, error) {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		return nil, err
	}
	return json.Marshal(schema)
}

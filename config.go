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
	// SystemPrompt is the agent's own instructions.
	SystemPrompt string
	// BasePrompt, if set, replaces what Paddock tells the agent of its work, its
	// mounts and its rules. Memory and skills still follow.
	BasePrompt *string

	// Tools are added to the built-in ones, and replace those of the same name.
	Tools []tool.Tool
	// DisableTools names built-in tools to leave out.
	DisableTools []string
	// Sandbox, if set, offers the execute tool wherever it can be confined.
	Sandbox *sandbox.Config

	// Mounts say where files live. The root is the thread's state unless named.
	Mounts []backend.Mount
	// Memory lists files that go into the system prompt, fresh on every run.
	Memory []string
	// Skills lists folders of skills in the Agent Skills format.
	Skills []string

	// Permissions bind every route to a file. The first matching rule decides.
	Permissions []policy.Rule
	// InterruptOn names tools whose calls wait for approval. It adds to
	// Permissions and never loosens them.
	InterruptOn map[string]Review
	// ProtectedPaths are host paths that the agent cannot change, and
	// HiddenPaths ones that it cannot read either, whatever Permissions say.
	// A store's own files are always hidden.
	ProtectedPaths []string
	HiddenPaths    []string

	// Subagents can be given work through the task tool. One named
	// "general-purpose" is added unless it is declared or disabled.
	Subagents             []Subagent
	DisableGeneralPurpose bool

	// OutputSchema, if set, is the JSON Schema of an object that each turn must
	// end with. See [SchemaFor] and [Result.Output].
	OutputSchema json.RawMessage

	// Middleware wraps model and tool calls, the first outermost.
	Middleware []Middleware
	Limits     Limits
	// Store keeps threads, approvals and the audit log. The default is
	// [store.Memory]. The caller closes it.
	Store *store.Store
}

// A Review says how a tool's calls are put to a person. The zero value asks
// about every call and offers every decision.
type Review struct {
	Decisions   []DecisionType
	Description string
	// When, if set, picks the calls to ask about.
	When func(args json.RawMessage) bool
}

// A Subagent works on one task in a conversation of its own. It shares its
// parent's files and memory, and cannot delegate further.
type Subagent struct {
	Name string
	// Description tells the parent what to use the subagent for.
	Description  string
	SystemPrompt string
	// Model defaults to the parent's.
	Model llm.Model
	// Tools are added to the parent's. OnlyTools, unless nil, then names the
	// ones to keep.
	Tools     []tool.Tool
	OnlyTools []string
	Skills    []string
	// Permissions and InterruptOn narrow the parent's: the stricter verdict holds.
	Permissions []policy.Rule
	InterruptOn map[string]Review
	// Steps replaces [Limits.Steps] for each of the subagent's tasks.
	Steps int
}

// Limits bound the work that follows one prompt, across pauses. Zero means the default.
type Limits struct {
	// Steps is the most model calls of one agent or subagent: 10,000.
	Steps int
	// Tokens is the most tokens of the agent and its subagents together: no limit.
	Tokens int
	// Repeats is how often the same call may fail or be rejected: 4.
	Repeats int
	// Subagents is the most subagents at work at once: 4.
	Subagents int
}

// SchemaFor returns the JSON Schema of a Go type, for [Config.OutputSchema].
// [Result.Output] then unmarshals into a T.
func SchemaFor[T any]() (json.RawMessage, error) {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		return nil, err
	}
	return json.Marshal(schema)
}

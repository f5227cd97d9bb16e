package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/webhook"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/tool"
)

// Config describes an agent. Its fields, and the other types in this file, are
// documented on their namesakes in package paddock.
type Config struct {
	Name         string
	Model        llm.Model
	Fallback     []llm.Model
	SystemPrompt string
	BasePrompt   *string

	Tools        []tool.Tool
	ToolSources  []tool.Source
	DisableTools []string
	AskUser      bool
	Sandbox      *sandbox.Config

	Mounts   []backend.Mount
	Memory   []string
	Skills   []string
	Commands []string

	Permissions    []policy.Rule
	InterruptOn    map[string]Review
	Layers         []Layer
	ProtectedPaths []string
	HiddenPaths    []string
	Secrets        map[string]string
	DisableMasking bool

	Subagents             []Subagent
	DisableGeneralPurpose bool

	Webhooks  []webhook.Config
	PublicURL string

	OutputSchema json.RawMessage
	Rubric       *Rubric
	Hooks        []Hook
	Middleware   []Middleware
	Limits       Limits
	DB           storage.DB
}

// A Review says which calls of a tool need approval, and what a reviewer may decide.
type Review struct {
	Decisions   []string
	Description string
	When        func(args json.RawMessage) bool
	layer       string // the name of the layer that it comes from, if any
}

// A Subagent describes an agent that the task tool can start.
type Subagent struct {
	Name         string
	Description  string
	SystemPrompt string
	Model        llm.Model
	Fallback     []llm.Model
	Tools        []tool.Tool
	OnlyTools    []string
	Skills       []string
	Permissions  []policy.Rule
	InterruptOn  map[string]Review
	Steps        int
	OutputSchema json.RawMessage
	Background   bool
}

// Middleware wraps model and tool calls. Either field may be nil.
type Middleware struct {
	Model func(next ModelFunc) ModelFunc
	Tool  func(next ToolFunc) ToolFunc
}

// A ModelFunc makes a model call.
type ModelFunc func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error)

// A ToolFunc makes a tool call.
type ToolFunc func(ctx context.Context, call llm.ToolCall) ([]llm.Part, error)

// Limits bound the work that follows one prompt. A zero field means the default.
type Limits struct {
	Steps, Tokens, Repeats, Subagents int
	Cost                              float64
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.Steps, l.Tokens, l.Repeats, l.Subagents) < 0 || !isAmount(l.Cost) {
		return l, errors.New("a limit is negative: give a positive number, or zero for the default")
	}
	return Limits{Steps: cmp.Or(l.Steps, 10_000), Tokens: l.Tokens, Repeats: cmp.Or(l.Repeats, 4), Subagents: cmp.Or(l.Subagents, 4), Cost: l.Cost}, nil
}

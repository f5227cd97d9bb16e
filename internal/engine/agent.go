package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/internal/webhook"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

// An Agent runs threads under one configuration. It is safe for concurrent use.
type Agent struct {
	info       Info
	limits     Limits
	db         storage.DB
	histories  *thread.Cache
	snapshots  thread.Snapshots
	webhooks   *webhook.Sender
	gate       *gate.Gate
	shell      *shell.Execute // nil if execute is not offered
	main       *role
	subagents  map[string]*role
	grader     *grader // nil without a rubric
	hooks      hookSet
	writer     thread.Writer
	unconfined bool
	middleware []Middleware
	// threadModels holds the []*boundModel of each thread that [Agent.UseModels] has named.
	threadModels sync.Map
	// searchedBusy is set once the agent has looked for unmarked change sets. See [Agent.suspects].
	searchedBusy atomic.Bool
	runs         sync.Map // the active *Run of each thread, by the thread's id
}

// Info is an agent's configuration as it took effect. Its fields are documented
// on paddock.Info.
type Info struct {
	Name        string
	Model       llm.Info
	Fallback    []llm.Info
	Tools       []string
	Subagents   []string
	Mounts      []gate.MountInfo
	Permissions []policy.Rule
	InterruptOn []string
	Memory      []string
	Skills      []string
	Commands    []string
	Workdir     string
	Sandbox     string
	// HasApprovers covers the rules of layers and subagents too.
	HasApprovers bool
	// Warnings says what was asked for and is not there, such as a sandbox.
	Warnings []string
}

// New validates cfg and returns an agent. The agent keeps cfg's InterruptOn
// maps, so the caller must not change them afterwards.
func New(cfg Config) (*Agent, error) {
	if cfg.Model == nil {
		return nil, errors.New("the configuration has no model: set Config.Model, from llm/anthropic, llm/openai or llm/script")
	}
	if err := checkLayers(cfg.Layers); err != nil {
		return nil, err
	}
	limits, err := cfg.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	a := &Agent{limits: limits, db: cfg.DB, histories: thread.NewCache(cfg.DB), middleware: slices.Clone(cfg.Middleware)}
	if err := a.openWebhooks(cfg); err != nil {
		return nil, err
	}
	if a.gate, err = newGate(cfg); err != nil {
		return nil, err
	}
	a.snapshots = thread.Snapshots{KeyLayout: a.gate.KeyLayout(), Keep: stillRead}
	a.info = Info{
		Name: cmp.Or(cfg.Name, "agent"), Model: cfg.Model.Info(), Mounts: a.gate.Mounts(),
		Permissions: slices.Clone(cfg.Permissions), InterruptOn: slices.Sorted(maps.Keys(cfg.InterruptOn)),
		Memory: slices.Clone(cfg.Memory), Skills: slices.Clone(cfg.Skills),
		Commands: slices.Clone(cfg.Commands), Workdir: workdirOf(cfg, a.gate.Mounts()),
	}
	a.writer = thread.Writer{Agent: a.info.Name, Roots: rootsOf(a.info.Mounts)}
	a.unconfined = cfg.Sandbox != nil && cfg.Sandbox.Unconfined
	if err := a.buildRoles(cfg); err != nil {
		return nil, err
	}
	if a.shell != nil {
		a.info.Sandbox = a.shell.Tier()
	}
	if err := a.setUpHooks(cfg); err != nil {
		return nil, err
	}
	if !cfg.DisableMasking {
		a.startMasking(cfg)
	}
	a.info.Tools, a.info.Subagents = a.main.prompt.Tools, slices.Sorted(maps.Keys(a.subagents))
	a.info.Fallback = convert(cfg.Fallback, llm.Model.Info)
	a.info.HasApprovers = a.gate.HasApprovers()
	for _, subagent := range a.subagents {
		a.info.HasApprovers = a.info.HasApprovers || subagent.rules.HasApprovers()
	}
	return a, nil
}

// Info describes the agent.
func (a *Agent) Info() Info { return a.info }

func newGate(cfg Config) (*gate.Gate, error) {
	hidden, skills := slices.Clone(cfg.HiddenPaths), slices.Concat(cfg.Skills, cfg.Commands)
	if local, ok := cfg.DB.(interface{ HostPaths() []string }); ok {
		hidden = append(hidden, local.HostPaths()...)
	}
	for _, subagent := range cfg.Subagents {
		skills = append(skills, subagent.Skills...)
	}
	var checkLocks func() error
	if expiring, ok := cfg.DB.(interface{ CheckLocks() error }); ok {
		checkLocks = expiring.CheckLocks
	}
	return gate.New(gate.Config{
		Mounts: cfg.Mounts, Rules: cfg.Permissions, Layers: gateLayers(cfg.Layers), Memory: cfg.Memory, Skills: skills,
		Protected: cfg.ProtectedPaths, Hidden: hidden, Lock: cfg.DB.Lock, CheckLocks: checkLocks,
	})
}

// Close ends the agent's sandboxes, and waits for its webhook deliveries.
func (a *Agent) Close() error {
	defer a.webhooks.Wait()
	if a.shell == nil {
		return nil
	}
	return a.shell.Close()
}

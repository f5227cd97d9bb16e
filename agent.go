package paddock

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
)

// An Agent runs threads under one configuration. It is safe for concurrent use.
type Agent struct {
	info      Info
	limits    Limits
	store     *store.Store
	db        storage.DB
	histories *thread.Cache
	gate      *gate.Gate
	main      *role
	subagents map[string]*role
	recovered sync.Once
}

// Info is an agent's configuration as it took effect. Its slices are shared:
// do not change them.
type Info struct {
	Name        string
	Model       llm.Info
	Tools       []string
	Subagents   []string
	Mounts      []MountInfo
	Permissions []policy.Rule
	InterruptOn []string
	Memory      []string
	Skills      []string
	// Warnings says what was asked for and is not there, such as a sandbox.
	Warnings []string
}

// MountInfo describes a mount.
type MountInfo struct {
	Path string `json:"path"`
	// Kind is "state", "disk", "store", or what another backend calls itself.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"` // of a store
	ReadOnly  bool   `json:"read_only,omitempty"`
	HostDir   string `json:"-"` // of a disk
}

// New checks a configuration and returns its agent.
func New(cfg Config) (*Agent, error) {
	if cfg.Model == nil {
		return nil, errors.New("the configuration has no model: set Config.Model, from llm/anthropic, llm/openai or llm/script")
	}
	limits, err := cfg.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	if cfg.Store == nil {
		cfg.Store = store.Memory()
	}
	db := handle.DB(cfg.Store)
	a := &Agent{limits: limits, store: cfg.Store, db: db, histories: thread.NewCache(db)}
	if a.gate, err = newGate(cfg, db); err != nil {
		return nil, err
	}
	a.info = Info{
		Name: cmp.Or(cfg.Name, "agent"), Model: cfg.Model.Info(),
		Permissions: slices.Clone(cfg.Permissions), InterruptOn: slices.Sorted(maps.Keys(cfg.InterruptOn)),
		Memory: slices.Clone(cfg.Memory), Skills: slices.Clone(cfg.Skills),
	}
	for _, m := range a.gate.Mounts() {
		a.info.Mounts = append(a.info.Mounts, MountInfo{m.Path, m.Kind, m.Namespace, m.ReadOnly, m.HostDir})
	}
	if err := a.cast(cfg); err != nil {
		return nil, err
	}
	a.info.Tools, a.info.Subagents = a.main.prompt.Tools, slices.Sorted(maps.Keys(a.subagents))
	return a, nil
}

// Info describes the agent.
func (a *Agent) Info() Info { return a.info }

// Store returns the agent's store, from which package audit reads.
func (a *Agent) Store() *store.Store { return a.store }

func newGate(cfg Config, db storage.DB) (*gate.Gate, error) {
	hidden, skills := slices.Clone(cfg.HiddenPaths), slices.Clone(cfg.Skills)
	if local, ok := db.(interface{ HostPaths() []string }); ok {
		hidden = append(hidden, local.HostPaths()...)
	}
	for _, subagent := range cfg.Subagents {
		skills = append(skills, subagent.Skills...)
	}
	var checkLocks func() error
	if expiring, ok := db.(interface{ CheckLocks() error }); ok {
		checkLocks = expiring.CheckLocks
	}
	return gate.New(gate.Config{
		Mounts: cfg.Mounts, Rules: cfg.Permissions, Memory: cfg.Memory, Skills: skills,
		Protected: cfg.ProtectedPaths, Hidden: hidden, Lock: db.Lock, CheckLocks: checkLocks,
	})
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.Steps, l.Tokens, l.Repeats, l.Subagents) < 0 {
		return l, errors.New("a limit is negative: give a positive number, or zero for the default")
	}
	return Limits{Steps: cmp.Or(l.Steps, 10_000), Tokens: l.Tokens, Repeats: cmp.Or(l.Repeats, 4), Subagents: cmp.Or(l.Subagents, 4)}, nil
}

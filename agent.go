package paddock

import (
	"slices"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
)

// An Agent runs threads under one configuration. It is safe for concurrent use.
type Agent struct {
	engine *engine.Agent
	info   Info
	store  *store.Store
}

// Info is an agent's configuration as it took effect. The caller must not
// modify its slices.
type Info struct {
	Name        string
	Model       llm.Info
	Fallback    []llm.Info
	Tools       []string
	Subagents   []string
	Mounts      []MountInfo
	Permissions []policy.Rule
	InterruptOn []string
	Layers      []Layer
	// SubagentRules holds the rules of each subagent that has its own, under its name.
	SubagentRules []Layer
	Memory        []string
	Skills        []string
	Commands      []string
	// Workdir is where shell commands start, and where a relative @path does.
	Workdir string
	// Sandbox is how commands are confined: a value of [sandbox.Config.Isolation], or
	// "unconfined". It is empty if the agent has no shell.
	Sandbox string
	// HasApprovers reports whether any rule, also of a layer or a subagent, has [policy.Approvers].
	HasApprovers bool
	// Warnings lists what was configured but is not available, such as a sandbox.
	Warnings []string
}

// ModelOf returns the model in use at the end of messages: the fallback model that
// gave the last reply, or else Model.
func (i Info) ModelOf(messages ...*llm.Message) llm.Info {
	for _, m := range slices.Backward(messages) {
		if m.Role != llm.Assistant {
			continue
		}
		if at := slices.IndexFunc(i.Fallback, func(f llm.Info) bool { return f.Name == m.Model }); at >= 0 && m.Model != i.Model.Name {
			return i.Fallback[at]
		}
		break
	}
	return i.Model
}

// MountInfo describes a mount.
type MountInfo struct {
	Path string `json:"path"`
	// Kind is "state", "disk", "store", or the name that another backend reports.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"` // set for a store mount
	ReadOnly  bool   `json:"read_only,omitempty"`
	HostDir   string `json:"-"` // set for a disk mount
}

// New validates cfg and returns an agent that uses it.
func New(cfg Config) (*Agent, error) {
	if cfg.Store == nil {
		cfg.Store = store.Memory()
	}
	e, err := engine.New(engineConfig(cfg))
	if err != nil {
		return nil, err
	}
	info := publicInfo(e.Info())
	info.Layers = slices.Clone(cfg.Layers)
	for _, s := range cfg.Subagents {
		if len(s.Permissions)+len(s.InterruptOn) > 0 {
			info.SubagentRules = append(info.SubagentRules, Layer{Name: s.Name, Permissions: s.Permissions, InterruptOn: s.InterruptOn})
		}
	}
	return &Agent{engine: e, info: info, store: cfg.Store}, nil
}

// Info describes the agent.
func (a *Agent) Info() Info { return a.info }

// Store returns the agent's store. Pass it to package audit to read the audit
// log.
func (a *Agent) Store() *store.Store { return a.store }

// Close ends every process that the agent's commands have started, and releases
// the copies of the files that they ran in. End all runs first. Close does not
// close the store, and an agent without a sandbox or a [Webhook] does not need it.
//
// Writes of background jobs that no call has collected are dropped, with a
// warning to the default [log/slog] logger.
func (a *Agent) Close() error { return a.engine.Close() }

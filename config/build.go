package config

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/backend/s3"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/store"
)

// Options holds the settings that do not come from the configuration file.
type Options struct {
	// Store keeps threads and store mounts. The default is [store.Memory].
	Store *store.Store
	// DataDir, if set, is hidden from the agent and holds the sandbox's build caches.
	DataDir string
	// Model, if set, replaces the file's model. A script's path is then relative to
	// the working folder.
	Model string
	// Keyless leaves out the models. The agent then needs no API key, and can do
	// everything except run.
	Keyless bool
	// Offline implies Keyless, and also leaves out the sandbox and the MCP servers.
	Offline bool
	// KeepSandbox keeps the sandbox in spite of Offline. A command can pause, so
	// the webhooks' variables must then be set.
	KeepSandbox bool
	// Warn is called for each MCP server that fails to start. The default logs a warning.
	Warn func(string)
}

// Build returns the agent's configuration, and a function that stops the MCP
// servers that Build started. The agent is denied writes to the configuration file,
// the outer files, the trust records and any model scripts.
func (f *File) Build(ctx context.Context, opts Options) (cfg paddock.Config, stop func() error, err error) {
	if opts.Store == nil {
		opts.Store = store.Memory()
	}
	if opts.Warn == nil {
		opts.Warn = func(warning string) { slog.WarnContext(ctx, warning) }
	}
	doc := f.doc
	cfg = paddock.Config{
		Name: doc.Name, SystemPrompt: doc.SystemPrompt, BasePrompt: doc.BasePrompt, DisableTools: doc.DisableTools, AskUser: doc.AskUser,
		Memory: doc.Memory, Skills: doc.Skills, Commands: doc.Commands, Permissions: toRules(doc.Permissions), ProtectedPaths: []string{f.path},
		Secrets: f.secrets(), DisableMasking: doc.MaskSecrets != nil && !*doc.MaskSecrets,
		DisableGeneralPurpose: doc.GeneralPurpose != nil && !*doc.GeneralPurpose, Limits: paddock.Limits(doc.Limits), Store: opts.Store,
	}
	if opts.DataDir != "" {
		if opts.DataDir, err = filepath.Abs(opts.DataDir); err != nil {
			return cfg, nil, err
		}
		cfg.HiddenPaths = []string{opts.DataDir}
		if root, err := dataRoot(); err == nil && filepath.Dir(opts.DataDir) == root {
			cfg.HiddenPaths = []string{root} // hide other projects' threads too
		}
	}
	cfg.HiddenPaths = append(cfg.HiddenPaths, tokenDirs()...)
	if doc.OutputSchema != nil {
		if cfg.OutputSchema, err = json.Marshal(doc.OutputSchema); err != nil {
			return cfg, nil, f.errorAt("output_schema", "%w", err)
		}
	}
	cfg.PublicURL, cfg.Hooks = doc.Server.PublicURL, f.allHooks()
	if cfg.Webhooks, err = f.allWebhooks(opts.Offline && !opts.KeepSandbox); err != nil {
		return cfg, nil, err
	}
	if cfg.Mounts, err = f.mounts(opts.Store); err != nil {
		return cfg, nil, err
	}
	for i, sub := range doc.Subagents {
		cfg.Subagents = append(cfg.Subagents, paddock.Subagent{
			Name: sub.Name, Description: sub.Description, SystemPrompt: sub.SystemPrompt,
			Skills: sub.Skills, Permissions: toRules(sub.Permissions), Steps: sub.Steps, Background: sub.Background,
		})
		if sub.OutputSchema != nil {
			if cfg.Subagents[i].OutputSchema, err = json.Marshal(sub.OutputSchema); err != nil {
				return cfg, nil, f.errorAt(item("subagents", i)+".output_schema", "%w", err)
			}
		}
	}
	if err := f.addModels(&cfg, opts); err != nil {
		return cfg, nil, err
	}
	f.addLayers(&cfg)
	if err := f.dropUntrustedHooks(&cfg, opts); err != nil {
		return cfg, nil, err
	}

	if !opts.Offline || opts.KeepSandbox {
		if cfg.Sandbox = f.Sandbox(opts.DataDir); cfg.Sandbox != nil {
			if _, _, err := f.network(); err != nil {
				return cfg, nil, err
			}
		}
	}
	servers := new(mcpSet)
	if !opts.Offline {
		servers = f.connect(ctx, opts.Warn)
		v := validator{File: f}
		if v.toolNames(servers.names, servers.absent); v.mistakes != nil {
			return cfg, nil, errors.Join(v.err(), servers.close())
		}
		f.dropDisabledTools(servers)
	}
	cfg.Tools, cfg.InterruptOn = servers.tools, toReviews(doc.InterruptOn, servers)
	for _, client := range servers.clients {
		cfg.ToolSources = append(cfg.ToolSources, client)
	}
	for i, sub := range doc.Subagents {
		cfg.Subagents[i].OnlyTools = slices.DeleteFunc(slices.Clone(sub.Tools), servers.lacks) // an empty list stays non-nil, since nil means all tools
		cfg.Subagents[i].InterruptOn = toReviews(sub.InterruptOn, servers)
	}
	f.addImports(&cfg, servers, opts)
	return cfg, servers.close, nil
}

func (f *File) addModels(cfg *paddock.Config, opts Options) error {
	main, err := f.mainModel(opts.Model)
	if err != nil {
		return err
	}
	// The file's own script is protected even when another model overrides it,
	// because a later run may play the script.
	models := slices.Concat(main.withFallbacks(), f.withAbsScript(f.doc.Model).withFallbacks())
	keyless := opts.Keyless || opts.Offline
	if keyless {
		cfg.Model = offlineModel{Name: main.Name, ContextWindow: main.ContextWindow}
		cfg.Limits.Cost = 0 // no model can be called, and none has a price
	} else {
		opened, err := f.Models(opts.Model)
		if err != nil {
			return err
		}
		cfg.Model, cfg.Fallback = firstAndRest(opened)
	}
	for i, sub := range f.doc.Subagents {
		if sub.Model == nil {
			continue
		}
		own := f.withAbsScript(*sub.Model)
		if models = append(models, own.withFallbacks()...); keyless {
			continue
		}
		opened, err := f.openModels(item("subagents", i)+".model", own)
		if err != nil {
			return err
		}
		cfg.Subagents[i].Model, cfg.Subagents[i].Fallback = firstAndRest(opened)
	}
	graders, err := f.addRubric(cfg, keyless)
	if err != nil {
		return err
	}
	for _, m := range append(models, graders...) {
		if file := m.scriptFile(); file != "" && !slices.Contains(cfg.ProtectedPaths, file) {
			cfg.ProtectedPaths = append(cfg.ProtectedPaths, file)
		}
	}
	return nil
}

func (f *File) mounts(db *store.Store) (mounts []backend.Mount, err error) {
	for _, at := range slices.Sorted(maps.Keys(f.doc.Mounts)) {
		m := f.doc.Mounts[at]
		files := backend.State()
		switch {
		case m.Disk != "":
			files = backend.Disk(f.hostPath(m.Disk))
		case m.PerUser:
			files = backend.UserStore(db, m.Store)
		case m.Store != "":
			files = backend.Store(db, m.Store)
		case m.S3 != "":
			if files, err = s3.New(m.S3, s3.Options{Endpoint: m.Endpoint, Region: m.Region}); err != nil {
				return nil, f.errorAt("mounts."+at+".s3", "%w", err)
			}
		}
		mounts = append(mounts, backend.Mount{Path: at, Backend: files, ReadOnly: m.ReadOnly})
	}
	return mounts, nil
}

// Sandbox returns the sandbox's settings, or nil if it is not enabled. Build
// caches are kept below dataDir, unless that is empty.
func (f *File) Sandbox(dataDir string) *sandbox.Config {
	s := f.doc.Sandbox
	if s == nil || s.Enabled != nil && !*s.Enabled {
		return nil
	}
	cfg := &sandbox.Config{
		Workdir: s.Workdir, Timeout: time.Duration(s.Timeout), Scratch: s.Scratch, Env: s.Env, AskHosts: s.AskHosts,
		AllowCommands: s.Commands.Allow, DenyCommands: s.Commands.Deny, Unconfined: s.Unconfined,
		Isolation: s.Isolation, Launcher: s.Launcher, Image: s.Image, Runtime: s.Runtime,
		MaxOutput: int(s.Limits.Output), MaxProcesses: s.Limits.Processes,
		MaxMemory: int64(s.Limits.Memory), MaxWriteBytes: int64(s.Limits.Writes),
	}
	cfg.Network, cfg.Routes, _ = f.network() // Build reports the error
	cfg.AskWithin = f.hostCeilings()
	for _, path := range s.Expose {
		cfg.Expose = append(cfg.Expose, f.hostPath(path))
	}
	if dataDir != "" {
		cfg.CacheDir = filepath.Join(dataDir, shell.CacheFolder)
	}
	return cfg
}

func toRules(list []rule) (public []policy.Rule) {
	for _, r := range list {
		var ops policy.Op
		for _, op := range r.Operations {
			ops |= op
		}
		public = append(public, policy.Rule{Ops: ops, Paths: r.Paths, Mode: r.Mode, Approvers: r.Approvers.public(), AcceptEdits: r.AcceptEdits})
	}
	return public
}

// toReviews converts an interrupt_on section. It leaves out the tools of MCP
// servers that did not start, because those tools cannot be called. If servers is nil,
// it keeps them.
func toReviews(reviews map[string]review, servers *mcpSet) map[string]paddock.Review {
	public := map[string]paddock.Review{}
	for name, r := range reviews {
		if r.off || servers != nil && servers.lacks(name) {
			continue
		}
		var decisions []paddock.DecisionType
		for _, decision := range r.AllowedDecisions {
			decisions = append(decisions, paddock.DecisionType(strings.ToLower(decision)))
		}
		public[name] = paddock.Review{Decisions: decisions, Description: r.Description}
	}
	return public
}

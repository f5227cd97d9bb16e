package shell

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/paddock/paddock/internal/executor/isolation"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/sandbox"
)

// DefaultWorkdir returns where commands start unless the configuration says otherwise.
func DefaultWorkdir(mounts []gate.MountInfo) string {
	if mountOf(mounts, "/workspace").Path == "/workspace" {
		return "/workspace"
	}
	for _, readOnly := range []bool{false, true} {
		if i := slices.IndexFunc(mounts, func(m gate.MountInfo) bool { return m.HostDir != "" && m.ReadOnly == readOnly }); i >= 0 {
			return mounts[i].Path
		}
	}
	return "/"
}

// resolveConfig validates cfg and fills in its defaults. It behaves the same on
// every operating system.
func resolveConfig(cfg sandbox.Config, mounts []gate.MountInfo) (_ sandbox.Config, err error) {
	if cfg.Timeout < 0 || cfg.MaxOutput < 0 || cfg.MaxProcesses < 0 || cfg.MaxMemory < 0 || cfg.MaxWriteBytes < 0 {
		return cfg, errors.New("sandbox: a timeout or limit is negative; leave it out for the default")
	}
	cfg.Timeout = cmp.Or(cfg.Timeout, 2*time.Minute)
	cfg.MaxOutput = cmp.Or(cfg.MaxOutput, 1<<20)
	cfg.MaxProcesses = cmp.Or(cfg.MaxProcesses, 1024)
	cfg.MaxMemory = cmp.Or(cfg.MaxMemory, 8<<30)
	cfg.MaxWriteBytes = cmp.Or(cfg.MaxWriteBytes, 4<<30)

	if cfg.Workdir, err = rules.Clean(cmp.Or(cfg.Workdir, DefaultWorkdir(mounts))); err != nil {
		return cfg, fmt.Errorf("sandbox.workdir: %w", err)
	}
	if err := validateIsolation(cfg); err != nil {
		return cfg, err
	}
	if _, err := rules.Match(cfg.Scratch); err != nil && len(cfg.Scratch) > 0 {
		return cfg, fmt.Errorf("sandbox.scratch: %w", err)
	}
	if _, err := NewHostPolicy(cfg); err != nil {
		return cfg, err
	}
	cfg.AskHosts = cfg.AskHosts && !cfg.Unconfined // such commands reach any host
	for _, p := range cfg.Expose {
		if !filepath.IsAbs(p) {
			return cfg, fmt.Errorf("sandbox.expose: %q is not an absolute path", p)
		}
	}
	for name, value := range cfg.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return cfg, fmt.Errorf("sandbox.env: %q cannot be set: a name needs a character and no =, and nothing may hold a NUL", name)
		}
	}
	return cfg, nil
}

func validateIsolation(cfg sandbox.Config) error {
	tier := cmp.Or(cfg.Isolation, sandbox.Auto)
	switch {
	case !slices.Contains(isolation.Tiers, tier):
		return fmt.Errorf("sandbox.isolation: there is no %q: %s", tier, suggest.From(tier, isolation.Tiers))
	case !slices.Contains([]string{"", sandbox.Namespaces, sandbox.Bubblewrap}, cfg.Launcher):
		return fmt.Errorf("sandbox.launcher: there is no %q: use %s or %s", cfg.Launcher, sandbox.Namespaces, sandbox.Bubblewrap)
	case cfg.Unconfined && tier != sandbox.Auto:
		return fmt.Errorf("sandbox.isolation: %s contradicts sandbox.unconfined: remove one", tier)
	case cfg.Launcher != "" && tier != sandbox.Auto && tier != sandbox.Namespaces:
		return fmt.Errorf("sandbox.launcher: this applies only to namespaces: remove it to use %s", tier)
	case cfg.Image == "" && tier == sandbox.Container:
		return errors.New("sandbox.isolation: container needs sandbox.image, such as golang:1.26")
	case cfg.Image == "" && len(cfg.Runtime) > 0:
		return errors.New("sandbox.runtime: this needs sandbox.image, such as golang:1.26")
	case strings.HasPrefix(cfg.Image, "-") || strings.ContainsFunc(cfg.Image, unicode.IsSpace):
		return fmt.Errorf("sandbox.image: %q is not the name of an image: flags belong in sandbox.runtime", cfg.Image)
	}
	return nil
}

// inherit copies the named variables from Paddock's environment to env, if they
// are set.
func inherit(env map[string]string, names string) {
	for name := range strings.FieldsSeq(names) {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
}

func environ(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// IsolationOptions returns the settings that choose the executor.
func IsolationOptions(cfg sandbox.Config) isolation.Options {
	return isolation.Options{Tier: cfg.Isolation, Launcher: cfg.Launcher, Image: cfg.Image, Runtime: cfg.Runtime}
}

//go:build unix

package shell

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/egress"
	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/isolation"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/sandbox"
)

// confined runs commands in sandboxes.
type confined struct {
	cfg      sandbox.Config
	mounts   []gate.MountInfo
	watcher  *gate.Watcher
	host     *plan.Host
	executor executor.Executor
	inPlace  bool // see [executor.Layout]
	pool     *pool
	crates   string            // the host's Cargo registry, if build caches are filled from it
	scratch  func(string) bool // nil if there is none
	caches   *caches           // nil if there is no cache folder
	identity func() string

	hosts      egress.Hosts
	noAsking   error             // why cfg.AskHosts was switched off
	authority  *egress.Authority // nil without routes
	trustFiles []executor.File

	// env is for every command, offlineEnv for one that can reach no host, and
	// trustEnv names trustFiles. See [invocation.commandEnvironment].
	env, offlineEnv, trustEnv map[string]string
	goModules                 string // the host's downloads, if they serve as a module proxy
}

func newConfined(cfg sandbox.Config, hosts egress.Hosts, g *gate.Gate) (_ runner, err error) {
	s := &confined{cfg: cfg, hosts: hosts, offlineEnv: map[string]string{}, mounts: g.Mounts(), watcher: g.NewWatcher()}
	s.pool = newPool(s.openSession)
	if len(cfg.Scratch) > 0 {
		if s.scratch, err = rules.Match(cfg.Scratch); err != nil {
			return nil, err
		}
	}
	hidden, protected := g.GuardedHostPaths()
	secrets := slices.Concat(hidden, protected)
	for _, m := range s.mounts {
		if plan.Reserved(m.Path) {
			return nil, fmt.Errorf("sandbox: commands need %s for themselves: mount these files at another path", m.Path)
		}
		if m.HostDir != "" {
			secrets = append(secrets, m.HostDir)
		}
	}
	if cfg.CacheDir != "" {
		s.caches = &caches{dir: plan.Resolve(cfg.CacheDir)}
		_, mounted := s.workspacePath(s.caches.dir)
		if mounted && !slices.ContainsFunc(hidden, func(dir string) bool { return executor.Within(s.caches.dir, plan.Resolve(dir)) }) {
			return nil, fmt.Errorf("sandbox: the cache folder %s lies in a mount, where tools could read it: choose another", cfg.CacheDir)
		}
		secrets = append(secrets, s.caches.dir)
	}
	s.host = plan.NewHost(secrets)
	for _, p := range cfg.Expose {
		if err := s.host.Expose(p); err != nil {
			return nil, fmt.Errorf("sandbox.expose: %w", err)
		}
	}
	s.identity = sync.OnceValue(gitIdentity)
	if err := s.chooseExecutor(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if err := s.adaptToImage(context.Background()); err != nil {
		return nil, err
	}
	if s.inPlace, err = executor.IsInPlace(s.executor); err != nil {
		return nil, err
	}
	s.setUpMaven()
	if err := s.setUpAuthority(); err != nil {
		return nil, err
	}
	if err := s.setUpForwards(context.Background()); err != nil {
		return nil, err
	}
	return s, s.shareWithFileTools(g)
}

// chooseExecutor sets the executor and the environment. The self-test needs no
// toolchain, so it runs while they are being found.
func (s *confined) chooseExecutor() (err error) {
	executorsHost := s.host.Clone()
	var choosing sync.WaitGroup
	choosing.Go(func() {
		s.executor, err = isolation.Choose(context.Background(), IsolationOptions(s.cfg), executorsHost)
	})
	s.env = s.environment()
	choosing.Wait()
	// The executor keeps the pointer that it was given, and must see the toolchains from now on.
	*executorsHost, s.host = *s.host, executorsHost
	return err
}

func (s *confined) confinement() confinement {
	return confinement{tier: s.executor.Describe().Tier, inPlace: s.inPlace, noAsking: s.noAsking}
}

func (s *confined) close() error { return s.pool.close() }

func (s *confined) limits() executor.Limits {
	return executor.Limits{Processes: s.cfg.MaxProcesses, Memory: s.cfg.MaxMemory, WriteBytes: s.cfg.MaxWriteBytes}
}

func (s *confined) openSession(key, thread string) (_ *session, err error) {
	opened := &session{network: s.newNetwork()}
	cfg := executor.Config{Workdir: s.cfg.Workdir, Limits: s.limits(), Scratch: s.scratchAbove, Services: opened.network.services()}
	if s.caches == nil {
		opened.dir, err = s.host.LockTemp()
	} else if cfg.Cache, err = s.caches.buildCache(key); err == nil {
		opened.dir, err = s.caches.lockMirror(key, thread)
	}
	if err != nil {
		return nil, err
	}
	if cfg.Cache != "" && s.crates != "" {
		seedCargo(cfg.Cache, s.crates)
	}
	cfg.Dir = opened.dir.Path
	if opened.proxy, err = s.shareProxy(opened.network, &cfg); err == nil {
		opened.Session, err = executor.Open(s.executor, cfg)
	}
	if err != nil {
		opened.proxy.close()
		opened.dir.Release()
		return nil, err
	}
	return opened, nil
}

// summary sorts names and formats the first few.
func summary(names []string) string {
	const shown = 5
	names = slices.Sorted(slices.Values(names))
	if len(names) > shown {
		return fmt.Sprintf("%q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%q", names)
}

package shell

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/egress"
	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/namespaces"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// findLauncher is replaced by a test.
var findLauncher = namespaces.Find

// confined runs commands in sandboxes.
type confined struct {
	cfg      sandbox.Config
	mounts   []gate.MountInfo
	scanner  *gate.Scanner
	host     *namespaces.Host
	launcher *namespaces.Launcher
	env      []string
	linked   map[string]string // host path → the workspace path that it links to
	hosts    egress.Hosts
	scratch  func(string) bool // nil if there is none
	caches   *caches
	identity func() string
	tracked  sync.Map // a git index's path → *trackedNames
}

func newConfined(cfg sandbox.Config, g *gate.Gate) (_ runner, err error) {
	s := &confined{cfg: cfg, mounts: g.Mounts(), scanner: g.NewScanner(), linked: map[string]string{}}
	if s.hosts, err = egress.ParseHosts(cfg.Network); err != nil {
		return nil, err
	}
	if len(cfg.Scratch) > 0 {
		if s.scratch, err = rules.Match(cfg.Scratch); err != nil {
			return nil, err
		}
	}
	hidden, protected := g.GuardedHostPaths()
	secrets := slices.Concat(hidden, protected)
	for _, m := range s.mounts {
		if slices.ContainsFunc([]string{"/proc", "/dev/shm", namespaces.Private}, func(dir string) bool { return executor.Within(m.Path, dir) }) {
			return nil, fmt.Errorf("sandbox: commands need %s for themselves: mount these files at another path", m.Path)
		}
		if m.HostDir != "" {
			secrets = append(secrets, m.HostDir)
		}
	}
	if cfg.CacheDir != "" {
		s.caches = &caches{dir: namespaces.Resolve(cfg.CacheDir)}
		_, mounted := s.workspacePath(s.caches.dir)
		if mounted && !slices.ContainsFunc(hidden, func(dir string) bool { return executor.Within(s.caches.dir, namespaces.Resolve(dir)) }) {
			return nil, fmt.Errorf("sandbox: the cache folder %s lies in a mount, where tools could read it: choose another", cfg.CacheDir)
		}
		secrets = append(secrets, s.caches.dir)
	}
	s.host = namespaces.NewHost(secrets)
	for _, p := range cfg.Expose {
		if err := s.host.Expose(p); err != nil {
			return nil, fmt.Errorf("sandbox.expose: %w", err)
		}
	}
	s.env = s.environment()
	s.identity = sync.OnceValue(gitIdentity)
	if s.launcher, err = findLauncher(context.Background(), cfg.Launcher, s.host); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return s, nil
}

// A session holds the state of one command, from building its sandbox to reading
// its changes.
type session struct {
	*confined
	*command
	view    *gate.View
	shown   []gate.MountInfo // a mount for each of the sandbox's layers
	sandbox *namespaces.Sandbox
	layout  namespaces.Layout
	began   time.Time
	cache   string
	kept    map[*namespaces.Layer]*namespaces.Scratch
	indexes map[string]*gitIndex // by workspace path
}

func (s *confined) run(ctx context.Context, c *command) error {
	view := gate.ViewFrom(ctx)
	if view == nil {
		return errors.New("execute runs only within an agent's run")
	}
	began := time.Now()
	mask, err := s.scanner.Mask(ctx, view)
	if err != nil {
		return fmt.Errorf("%w: %w", executor.ErrNotStarted, err)
	}
	defer mask.Close()
	sb, err := s.launcher.New(executor.Limits{Processes: s.cfg.MaxProcesses, Memory: s.cfg.MaxMemory, WriteBytes: s.cfg.MaxWriteBytes})
	if err != nil {
		return fmt.Errorf("%w: %w", executor.ErrNotStarted, err)
	}
	defer sb.Close()
	n := &session{confined: s, command: c, view: view, sandbox: sb, began: began, kept: map[*namespaces.Layer]*namespaces.Scratch{}, indexes: map[string]*gitIndex{}}
	if err := n.build(ctx, mask); err != nil {
		return fmt.Errorf("%w: %w", executor.ErrNotStarted, err)
	}

	err = c.supervise(ctx, func() error { return mask.Poll(ctx) }, n.start)
	if leaked := mask.Check(ctx); leaked != nil {
		// The command may have read a denied file, and could leak the contents through its
		// output, the notes or the cache.
		c.withheld, c.notes = true, nil
		err = errors.Join(fmt.Errorf("%w, so its output is withheld", leaked), s.caches.discard(n.cache))
	}
	if err == nil {
		err = n.collect(ctx)
	}
	if err != nil && c.started {
		view.Discard()
		return fmt.Errorf("%w. None of its changes were kept", err)
	}
	return err
}

// build adds the workspace and the system directories to the sandbox.
func (n *session) build(ctx context.Context, mask *gate.Mask) (err error) {
	var hidden []string
	budget := gate.CopyBudget{Files: maxCopyFiles, Bytes: namespaces.MaxCopyBytes}
	if n.shown, err = n.view.Mounts(ctx); err != nil {
		return err
	}
	for _, m := range n.shown {
		// The root layer is writable even if its mount is read-only, so that /tmp works.
		// The gate drops those writes.
		layer, err := n.sandbox.AddLayer(m.Path, m.HostDir, !m.ReadOnly || m.Path == "/")
		if err != nil {
			return err
		}
		names := mask.Hidden(m.Path)
		if m.HostDir == "" {
			if names, err = n.view.CopyOut(ctx, m.Path, layer.Lower, &budget); err != nil {
				return err
			}
		}
		for _, p := range names {
			if err := layer.Hide(p); err != nil {
				return err
			}
		}
		hidden = append(hidden, names...)
	}
	if err := n.maskIndexes(hidden); err != nil {
		return err
	}
	if n.cache, err = n.caches.open(n.view.CacheKey()); err != nil {
		return err
	}
	if err := n.addScratch(); err != nil {
		return err
	}
	if n.layout, err = n.sandbox.MountSystem(n.host, n.cache, "/tmp", n.cfg.Workdir); err != nil {
		return err
	}
	if len(n.layout.Covered) > 0 {
		n.notes = append(n.notes, "Commands find the system's files, not the workspace's, at: "+summary(n.layout.Covered))
	}
	return n.configureGit()
}

// maxCopyFiles bounds the files that are not on disk, which are copied for each command.
const maxCopyFiles = 100_000

func (n *session) start(ctx context.Context) (int, error) {
	cmd := namespaces.Command{Argv: []string{n.host.Shell(), "-c", "--", n.line}, Env: n.env, Dir: n.cfg.Workdir, Output: n.output}
	var refused sync.Map
	if len(n.hosts) > 0 {
		cmd.Proxy = func(listener net.Listener) {
			egress.Serve(ctx, listener, n.hosts, func(ctx context.Context, address string, verdict policy.Verdict) error {
				if verdict.Mode == policy.Deny {
					refused.Store(address, nil)
				}
				if n.call == nil {
					return errors.New("there is no audit log")
				}
				return n.call.Connecting(ctx, address, verdict)
			})
		}
	}
	code, err := n.sandbox.Run(ctx, cmd)
	var addresses []string
	for address := range refused.Range {
		addresses = append(addresses, address.(string))
	}
	if len(addresses) > 0 {
		n.notes = append(n.notes, "Connections were refused to "+summary(addresses)+". The operator can list hosts in sandbox.network")
	}
	if code != 0 {
		n.addFailureHints()
	}
	for hostDir, inside := range n.linked {
		if strings.Contains(n.output.String(), hostDir+"/") {
			n.notes = append(n.notes, fmt.Sprintf("The file tools know %s as %s", hostDir, inside))
		}
	}
	return code, err
}

// addFailureHints adds a note for the model if the output suggests that the
// sandbox caused the failure.
func (n *session) addFailureHints() {
	text := strings.ToLower(n.output.String())
	has := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
	}
	if has("read-only file system") {
		n.notes = append(n.notes, "The system's directories, toolchains and read-only mounts cannot be written. Use the workspace, $HOME or $TMPDIR")
	}
	if has("cross-device link") {
		n.notes = append(n.notes, "In the sandbox an existing directory cannot be renamed in place, nor a file linked across mounts. Use mv or cp")
	}
	if len(n.hosts) == 0 && has("network is unreachable", "could not resolve", "name resolution", "eai_again", "dial tcp: lookup", "goproxy=off") {
		n.notes = append(n.notes, "The sandbox has no network. The operator can list hosts in sandbox.network")
	}
}

// summary sorts names and formats the first few.
func summary(names []string) string {
	const shown = 5
	slices.Sort(names)
	if len(names) > shown {
		return fmt.Sprintf("%q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%q", names)
}

//go:build unix

package shell

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/isolation"
	"github.com/paddock/paddock/internal/executor/plan"
)

// imageVariables are the variables of [confined.environment] that name nothing
// of the host's. For the others, such as PATH, a container has its image's values.
const imageVariables = `HOME TMPDIR XDG_CACHE_HOME USER TERM PAGER TZ GIT_OPTIONAL_LOCKS GIT_TERMINAL_PROMPT PYTHONDONTWRITEBYTECODE
	npm_config_cache npm_config_update_notifier npm_config_fetch_retries UV_LINK_MODE UV_OFFLINE UV_NO_SYNC CARGO_NET_OFFLINE`

// adaptToImage takes the host's toolchains out of the environment if commands run
// in a container, and checks that the container can reach the listed hosts.
func (s *confined) adaptToImage(ctx context.Context) error {
	if s.executor.Describe().Tier != isolation.Container {
		return nil
	}
	if err := s.checkProxy(ctx); err != nil && len(s.hosts) > 0 {
		return fmt.Errorf("sandbox.network: %w", err)
	} else if err != nil { // commands are still of use without a network
		s.cfg.AskHosts, s.noAsking = false, err
	}
	kept := strings.Fields(imageVariables)
	for _, env := range []map[string]string{s.env, s.offlineEnv} {
		maps.DeleteFunc(env, func(name, _ string) bool { return !slices.Contains(kept, name) })
	}
	s.env["LANG"] = "C.UTF-8" // the image may lack the host's locale
	if !s.offline() {         // downloads need a folder that can be written, and the image's cannot
		s.env["GOPATH"], s.env["GOFLAGS"], s.env["CARGO_HOME"] = plan.Cache+"/go", "-modcacherw", path.Join(plan.Cache, cargoHome)
	}
	s.crates, s.goModules = "", ""
	return nil
}

// checkProxy checks that a sandbox can listen for the proxy, if it needs one.
func (s *confined) checkProxy(ctx context.Context) error {
	if s.offline() {
		return nil
	}
	dir, err := s.host.LockTemp()
	if err != nil {
		return err
	}
	defer dir.Release()
	return executor.CheckListen(ctx, s.executor, dir.Path, []netip.AddrPort{proxyAddress})
}

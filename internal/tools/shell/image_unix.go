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
	npm_config_cache npm_config_update_notifier npm_config_fetch_retries UV_LINK_MODE UV_OFFLINE UV_NO_SYNC
	HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy NODE_USE_ENV_PROXY`

// adaptToImage takes the host's toolchains out of the environment if commands run
// in a container, and checks that the container can reach the listed hosts.
func (s *confined) adaptToImage(ctx context.Context) error {
	if s.executor.Describe().Tier != isolation.Container {
		return nil
	}
	env := map[string]string{"LANG": "C.UTF-8"} // the image may lack the host's locale
	kept := strings.Fields(imageVariables)
	for _, variable := range s.env {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains(kept, name) {
			env[name] = value
		}
	}
	if !s.offline() { // downloads need a folder that can be written, and the image's cannot
		env["GOPATH"], env["GOFLAGS"], env["CARGO_HOME"] = plan.Cache+"/go", "-modcacherw", path.Join(plan.Cache, cargoHome)
	}
	maps.Copy(env, s.cfg.Env)
	s.env, s.crates = environ(env), ""
	if s.offline() {
		return nil
	}

	dir, err := s.host.LockTemp()
	if err != nil {
		return err
	}
	defer dir.Release()
	if err := executor.CheckListen(ctx, s.executor, dir.Path, []netip.AddrPort{proxyAddress}); err != nil {
		return fmt.Errorf("sandbox.network: %w", err)
	}
	return nil
}

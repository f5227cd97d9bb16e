package shell

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/namespaces"
)

// environment makes the host's toolchains visible and returns the environment for
// commands.
func (s *confined) environment() []string {
	env := map[string]string{
		"PATH": s.searchPath(), "HOME": namespaces.Home, "TMPDIR": namespaces.Temp, "XDG_CACHE_HOME": namespaces.Cache,
		"USER": "agent", "LANG": "C.UTF-8", "TERM": "dumb", "PAGER": "cat",
		"npm_config_cache": namespaces.Cache + "/npm", "npm_config_update_notifier": "false",
		"GOPATH": namespaces.Cache + "/go", "GOFLAGS": "-modcacherw",
		// Keep git status and Python imports from writing files, which the rules would
		// then have to judge.
		"GIT_OPTIONAL_LOCKS": "0", "PYTHONDONTWRITEBYTECODE": "1",
		"GIT_TERMINAL_PROMPT": "0",
	}
	inherit(env, "LANG LC_ALL LC_CTYPE TZ GOTOOLCHAIN PYENV_VERSION RBENV_VERSION RUSTUP_TOOLCHAIN")
	maps.Copy(env, s.host.ShowToolchainData(len(s.hosts) == 0))
	if len(s.hosts) == 0 {
		env["GOPROXY"] = "off"
	} else {
		url := "http://" + proxyAddress.String()
		for name, value := range map[string]string{"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": s.hosts.NoProxy()} {
			env[name], env[strings.ToLower(name)] = value, value
		}
		env["NODE_USE_ENV_PROXY"], env["CARGO_HOME"] = "1", namespaces.Cache+"/cargo"
	}
	maps.Copy(env, s.cfg.Env)
	return environ(env)
}

// searchPath returns the PATH for commands. A directory inside a mount is listed
// by its workspace path, so that the rules apply to it.
func (s *confined) searchPath() string {
	var dirs []string
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/local/bin", "/usr/bin", "/bin") {
		if !filepath.IsAbs(dir) {
			continue
		}
		if inside, ok := s.workspacePath(namespaces.Resolve(dir)); ok {
			dir = inside
		} else if slices.Contains(dirs, dir) || !s.host.ShowPrograms(dir) {
			continue
		}
		dirs = append(dirs, dir)
	}
	return strings.Join(dirs, ":")
}

// workspacePath returns the workspace path of a host path that is inside a mount.
func (s *confined) workspacePath(hostPath string) (inside string, ok bool) {
	for _, m := range s.mounts {
		if m.HostDir != "" && executor.Within(hostPath, m.HostDir) {
			inside, ok = cmp.Or(inside, executor.Rebase(hostPath, m.HostDir, m.Path)), true
		}
	}
	return inside, ok
}

package shell

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/namespaces"
	"github.com/paddock/paddock/internal/gate"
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
		url := "http://" + namespaces.ProxyAddress()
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
			s.linkVirtualenv(filepath.Dir(dir))
			dir = inside
		} else if slices.Contains(dirs, dir) || !s.host.ShowPrograms(dir) {
			continue
		}
		dirs = append(dirs, dir)
	}
	if m := mountOf(s.mounts, s.cfg.Workdir); m.HostDir != "" {
		s.linkVirtualenv(executor.Rebase(path.Join(s.cfg.Workdir, ".venv"), m.Path, m.HostDir))
		s.linkVirtualenv(executor.Rebase(path.Join(s.cfg.Workdir, "venv"), m.Path, m.HostDir))
	}
	return strings.Join(dirs, ":")
}

// linkVirtualenv makes a Python virtual environment inside a mount usable. Its
// scripts refer to the environment by its host path, and editable installs refer
// to the enclosing project in the same way. linkVirtualenv links that host path to
// the workspace path, unless the link would lie among a mount's files.
func (s *confined) linkVirtualenv(hostDir string) {
	if _, err := os.Stat(filepath.Join(hostDir, "pyvenv.cfg")); err != nil {
		return
	}
	project := filepath.Dir(hostDir)
	_, mounted := s.workspacePath(namespaces.Resolve(project))
	inUse := slices.ContainsFunc(s.mounts, func(m gate.MountInfo) bool { return executor.Within(m.Path, project) })
	if mounted && !inUse && !executor.Within(namespaces.Temp, project) {
		hostDir = project
	}
	if inside, ok := s.workspacePath(namespaces.Resolve(hostDir)); ok && inside != hostDir && mountOf(s.mounts, hostDir).Path == "/" {
		s.host.Link(hostDir, inside)
		s.linked[hostDir] = inside
	}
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

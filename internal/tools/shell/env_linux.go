package shell

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor/namespaces"
	"github.com/paddock/paddock/internal/gate"
)

// environment shows the host's toolchains and returns the commands' variables.
func (s *confined) environment() []string {
	env := map[string]string{
		"PATH": s.searchPath(), "HOME": namespaces.Home, "TMPDIR": namespaces.Temp, "XDG_CACHE_HOME": namespaces.Cache,
		"USER": "agent", "LANG": "C.UTF-8", "TERM": "dumb", "PAGER": "cat",
		"npm_config_cache": namespaces.Cache + "/npm", "npm_config_update_notifier": "false",
		"GOPATH": namespaces.Cache + "/go", "GOFLAGS": "-modcacherw",
		// Looking and testing should leave no changes behind to be judged.
		"GIT_OPTIONAL_LOCKS": "0", "PYTHONDONTWRITEBYTECODE": "1",
		"GIT_TERMINAL_PROMPT": "0",
	}
	inherit(env, "LANG LC_ALL LC_CTYPE TZ GOTOOLCHAIN PYENV_VERSION RBENV_VERSION RUSTUP_TOOLCHAIN")
	maps.Copy(env, s.host.ShowToolchainData(len(s.hosts) == 0))
	if len(s.hosts) == 0 {
		env["GOPROXY"] = "off"
	} else {
		url := "http://" + namespaces.ProxyAddress()
		for name, value := range map[string]string{"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": s.hosts.Direct()} {
			env[name], env[strings.ToLower(name)] = value, value
		}
		env["NODE_USE_ENV_PROXY"], env["CARGO_HOME"] = "1", namespaces.Cache+"/cargo"
	}
	maps.Copy(env, s.cfg.Env)
	return environ(env)
}

// searchPath returns PATH as commands need it. A directory in a mount goes by
// its workspace path, so that the rules bind it too.
func (s *confined) searchPath() string {
	var dirs []string
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/local/bin", "/usr/bin", "/bin") {
		if !filepath.IsAbs(dir) {
			continue
		}
		if inside, ok := s.translate(namespaces.Resolve(dir)); ok {
			s.linkEnvironment(filepath.Dir(dir))
			dir = inside
		} else if slices.Contains(dirs, dir) || !s.host.ShowPrograms(dir) {
			continue
		}
		dirs = append(dirs, dir)
	}
	if m := mountOf(s.mounts, s.cfg.Workdir); m.HostDir != "" {
		s.linkEnvironment(namespaces.Rebase(path.Join(s.cfg.Workdir, ".venv"), m.Path, m.HostDir))
		s.linkEnvironment(namespaces.Rebase(path.Join(s.cfg.Workdir, "venv"), m.Path, m.HostDir))
	}
	return strings.Join(dirs, ":")
}

// linkEnvironment lets a Python environment in a mount work, whose scripts name
// it by its host path, as editable installs name the project around it. That
// path becomes a link to the workspace's, unless the link would lie among a
// mount's own files.
func (s *confined) linkEnvironment(hostDir string) {
	if _, err := os.Stat(filepath.Join(hostDir, "pyvenv.cfg")); err != nil {
		return
	}
	project := filepath.Dir(hostDir)
	_, mounted := s.translate(namespaces.Resolve(project))
	inUse := slices.ContainsFunc(s.mounts, func(m gate.MountInfo) bool { return namespaces.Within(m.Path, project) })
	if mounted && !inUse && !namespaces.Within(namespaces.Temp, project) {
		hostDir = project
	}
	if inside, ok := s.translate(namespaces.Resolve(hostDir)); ok && inside != hostDir && mountOf(s.mounts, hostDir).Path == "/" {
		s.host.Link(hostDir, inside)
		s.linked[hostDir] = inside
	}
}

// translate returns the workspace path of a host path, if it is in a mount.
func (s *confined) translate(hostPath string) (inside string, ok bool) {
	for _, m := range s.mounts {
		if m.HostDir != "" && namespaces.Within(hostPath, m.HostDir) {
			inside, ok = cmp.Or(inside, namespaces.Rebase(hostPath, m.HostDir, m.Path)), true
		}
	}
	return inside, ok
}

//go:build unix

package shell

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

// environment makes the host's toolchains visible and returns the variables
// that do not depend on a command's hosts.
func (s *confined) environment() map[string]string {
	env := map[string]string{
		"HOME": plan.Home, "TMPDIR": plan.Temp, "XDG_CACHE_HOME": plan.Cache,
		"USER": "agent", "LANG": byOS("C.UTF-8", "en_US.UTF-8"), "TERM": "dumb", "PAGER": "cat",
		// Keep git status and Python imports from writing files, which the rules would
		// then have to judge.
		"GIT_OPTIONAL_LOCKS": "0", "PYTHONDONTWRITEBYTECODE": "1",
		"GIT_TERMINAL_PROMPT": "0",
	}
	inherit(env, "LANG LC_ALL LC_CTYPE TZ GOTOOLCHAIN PYENV_VERSION RBENV_VERSION RUSTUP_TOOLCHAIN")
	s.setUpNode(env)
	env["PATH"] = s.searchPath()
	maps.Copy(env, s.host.ShowToolchainData())
	s.setUpMac(env)
	s.setUpGo(env)
	s.setUpPython(env)
	s.setUpCargo(env)
	s.passCertificates(env)
	return env
}

// searchPath returns the PATH for commands. A directory inside a mount is listed
// by its host path, so that the scripts its programs make work on the host too.
// Its workspace path follows, for when the mirror cannot be shown at the host path.
func (s *confined) searchPath() string {
	var dirs []string
	wanted := append(filepath.SplitList(os.Getenv("PATH")), "/usr/local/bin", "/usr/bin", "/bin")
	for _, dir := range slices.Insert(wanted, slices.Index(wanted, "/usr/bin"), systemPrograms()) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if inside, ok := s.workspacePath(plan.Resolve(dir)); ok {
			dirs, dir = append(dirs, plan.Resolve(dir)), inside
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

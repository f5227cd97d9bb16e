//go:build unix

package shell

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/egress"
	"github.com/paddock/paddock/internal/executor/plan"
)

// Package managers keep downloads in the user's home. Commands may read some of
// those, but never write them, since the host would later run what they wrote.
// Whatever commands download goes to the build cache instead.

// hostPath returns the absolute path in a variable, or else the usual place in the user's home, or "".
func hostPath(variable, usual string) string {
	if p := os.Getenv(variable); filepath.IsAbs(p) {
		return filepath.Clean(p)
	}
	if home, err := os.UserHomeDir(); err == nil && usual != "" {
		return filepath.Join(home, usual)
	}
	return ""
}

// showBelow shows the host path dir/name, and returns it. It returns "" if commands will not find it.
func (s *confined) showBelow(dir, name string) string {
	if p := filepath.Join(dir, name); filepath.IsAbs(dir) && s.host.Show(p) {
		return p
	}
	return ""
}

func fileURL(p string) string { return (&url.URL{Scheme: "file", Path: p}).String() }

// setUpGo uses the host's module cache. With a network Go needs a cache that it
// can write, so the host's then serves as one more module proxy.
func (s *confined) setUpGo(env map[string]string) {
	env["GOPATH"], env["GOFLAGS"] = plan.Cache+"/go", "-modcacherw"
	gopath, _, _ := strings.Cut(hostPath("GOPATH", "go"), ":")
	modules := cmp.Or(hostPath("GOMODCACHE", ""), filepath.Join(gopath, "pkg/mod"))
	s.offlineEnv["GOPROXY"] = "off"
	if !s.offline() {
		s.goModules = s.showBelow(modules, "cache/download")
	} else if s.showBelow(modules, "") != "" {
		env["GOMODCACHE"] = modules
	}
}

// goProxy returns GOPROXY for a command that can reach some hosts, or "" to leave it as it is.
func (s *confined) goProxy(hosts egress.Hosts) string {
	const public = "proxy.golang.org"
	switch {
	case s.goModules == "":
		return ""
	case len(hosts) == 0:
		return fileURL(s.goModules) + ",off"
	case hosts.Allows(public + ":443"): // it comes first, since only it knows the latest versions
		return "https://" + public + "," + fileURL(s.goModules) + ",direct"
	}
	return fileURL(s.goModules) + ",direct"
}

// setUpPython keeps uv from reinstalling a project when it could not fetch the
// build backend. It would otherwise do so, because a mirror's files look new to it.
func (s *confined) setUpPython(env map[string]string) {
	env["UV_LINK_MODE"] = "copy" // the cache is on another mount than the project
	inherit(env, "UV_NATIVE_TLS UV_SYSTEM_CERTS")
	s.offlineEnv["UV_OFFLINE"], s.offlineEnv["UV_NO_SYNC"] = "1", "1"
}

// setUpNode puts a private pnpm store at the path of the host's. That path is
// recorded in node_modules, and pnpm refuses to work there with any other store.
// It must be called before PATH is shown, which may include the store's parent.
func (s *confined) setUpNode(env map[string]string) {
	env["npm_config_cache"], env["npm_config_update_notifier"] = plan.Cache+"/npm", "false"
	inherit(env, "NODE_USE_SYSTEM_CA")
	if len(s.hosts) == 0 {
		corepack := cmp.Or(hostPath("COREPACK_HOME", ""), filepath.Join(hostPath("XDG_CACHE_HOME", ".cache"), "node/corepack"))
		if s.showBelow(corepack, "") != "" {
			s.offlineEnv["COREPACK_HOME"] = corepack
		}
		// Without this, a missing package is retried for a minute or more.
		s.offlineEnv["npm_config_fetch_retries"] = "0"
	}
	store := s.pnpmStore()
	if _, err := os.Stat(store); err != nil && !onPath("pnpm") || !filepath.IsAbs(store) {
		return
	}
	if _, mounted := s.workspacePath(plan.Resolve(store)); !mounted {
		// The link's target must always exist. pnpm adds a folder such as v10 to it.
		s.host.Replace(store, plan.Cache)
	}
	// npm would warn about npm_config_store_dir. pnpm 11 no longer reads the file.
	s.host.AddHomeFile(byOS(".config", "Library/Preferences")+"/pnpm/rc", "store-dir="+store+"\n")
	env["pnpm_config_store_dir"] = store
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// pnpmStore returns the store that pnpm uses on the host.
func (s *confined) pnpmStore() string {
	return filepath.Clean(cmp.Or(
		s.cfg.Env["pnpm_config_store_dir"], hostPath("pnpm_config_store_dir", ""), hostPath("npm_config_store_dir", ""),
		storeSetting(hostPath("NPM_CONFIG_USERCONFIG", ".npmrc")),
		storeSetting(filepath.Join(hostPath("XDG_CONFIG_HOME", byOS(".config", "Library/Preferences")), "pnpm/rc")),
		filepath.Join(cmp.Or(hostPath("PNPM_HOME", ""), filepath.Join(hostPath("XDG_DATA_HOME", byOS(".local/share", "Library")), "pnpm")), "store"),
	))
}

// storeSetting returns the value of store-dir in a file of npm's format, or "".
func storeSetting(file string) (store string) {
	data, _ := os.ReadFile(file)
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "store-dir" {
			store = strings.Trim(strings.TrimSpace(value), `"'`)
		}
	}
	if below, ok := strings.CutPrefix(store, "~/"); ok {
		return hostPath("", below)
	}
	return store
}

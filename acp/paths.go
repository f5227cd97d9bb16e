package acp

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/rules"
)

// mounts translates between the agent's paths and the host's, which the editor knows.
type mounts []paddock.MountInfo

// hostPath returns the host path for a workspace path, if that path is on a disk mount.
func (m mounts) hostPath(name string) (host string, ok bool) {
	name, err := rules.Clean(name)
	if err != nil {
		return "", false
	}
	var deepest paddock.MountInfo
	for _, mount := range m {
		if strings.HasPrefix(name+"/", strings.TrimSuffix(mount.Path, "/")+"/") && len(mount.Path) > len(deepest.Path) {
			deepest = mount
		}
	}
	return filepath.Join(deepest.HostDir, filepath.FromSlash(name[len(deepest.Path):])), deepest.HostDir != ""
}

// workspacePath returns the workspace path for a file: URI, if the file is in a disk mount.
func (m mounts) workspacePath(uri string) (name string, ok bool) {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" {
		return "", false
	}
	host := parsed.Path
	if runtime.GOOS == "windows" {
		host = filepath.FromSlash(strings.TrimPrefix(host, "/"))
	}
	// Try the unresolved name first, because the rules apply to both a link's name and its target's.
	for _, host := range []string{host, filepath.Join(resolved(filepath.Dir(host)), filepath.Base(host)), resolved(host)} {
		for _, mount := range m {
			if rest, ok := below(mount.HostDir, host); ok {
				return path.Join(mount.Path, filepath.ToSlash(rest)), true
			}
		}
	}
	return "", false
}

// project returns the host folder of the first writable disk mount, or "".
func (m mounts) project() string {
	for _, mount := range m {
		if mount.HostDir != "" && !mount.ReadOnly {
			return mount.HostDir
		}
	}
	return ""
}

// checkFolder returns an error if the editor's folder is unrelated to the project
// that the agent would change.
func (m mounts) checkFolder(cwd string) error {
	if !filepath.IsAbs(cwd) {
		return requestError(codeInvalid, "cwd must be an absolute path, not %q", cwd)
	}
	here, _ := os.Getwd() // on an error, only the mounts are compared
	if m.project() == "" || resolved(here) == resolved(cwd) {
		return nil
	}
	for _, mount := range m {
		_, inside := below(mount.HostDir, resolved(cwd))
		_, around := below(cwd, mount.HostDir)
		if inside || around {
			return nil
		}
	}
	return requestError(codeInvalid, "this agent works in %s, and the editor is in %s: start the agent with that project's configuration", m.project(), cwd)
}

// below returns name relative to dir, if dir contains name.
func below(dir, name string) (rest string, ok bool) {
	if dir == "" || name == "" {
		return "", false
	}
	for _, dir := range []string{dir, resolved(dir)} {
		if rest, err := filepath.Rel(dir, name); err == nil && filepath.IsLocal(rest) {
			return rest, true
		}
	}
	return "", false
}

func resolved(name string) string {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	}
	return name
}

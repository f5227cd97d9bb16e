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

// hostPath returns where a path of the workspace lies, if that is on disk.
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

// workspacePath returns the agent's name for a file: URI, if a disk mount holds it.
func (m mounts) workspacePath(uri string) (name string, ok bool) {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" {
		return "", false
	}
	host := parsed.Path
	if runtime.GOOS == "windows" {
		host = filepath.FromSlash(strings.TrimPrefix(host, "/"))
	}
	// The name as given comes first, since the rules count both a link's name and its target's.
	for _, host := range []string{host, filepath.Join(resolved(filepath.Dir(host)), filepath.Base(host)), resolved(host)} {
		for _, mount := range m {
			if rest, ok := below(mount.HostDir, host); ok {
				return path.Join(mount.Path, filepath.ToSlash(rest)), true
			}
		}
	}
	return "", false
}

// project returns the folder that the agent works in, if it can write to one.
func (m mounts) project() string {
	for _, mount := range m {
		if mount.HostDir != "" && !mount.ReadOnly {
			return mount.HostDir
		}
	}
	return ""
}

// checkFolder refuses an editor that has another project open than the one that the agent would change.
func (m mounts) checkFolder(cwd string) error {
	if !filepath.IsAbs(cwd) {
		return refusal(codeInvalid, "cwd must be an absolute path, not %q", cwd)
	}
	here, _ := os.Getwd() // without one, only the mounts count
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
	return refusal(codeInvalid, "this agent works in %s, and the editor is in %s: start the agent with that project's configuration", m.project(), cwd)
}

// below returns a path relative to a folder that holds it.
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

//go:build unix

package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor"
)

// siblingNames lists the files and directories next to a bin or shims directory
// that its programs need.
const siblingNames = "bin shims lib lib64 libexec include share pyvenv.cfg versions version installs plugins pyenv.d rbenv.d"

// installMarkers identify a directory that holds one toolchain and nothing else:
// Go, a JDK, Maven or a conda environment.
const installMarkers = "pkg/tool lib/modules bin/m2.conf conda-meta"

// ShowPrograms shows a directory on PATH and the installation that it belongs to.
// It does the same for the targets of links in the directory. It reports whether
// commands can see the directory.
func (h *Host) ShowPrograms(dir string) bool {
	if !h.showInstallation(dir) {
		return false
	}
	dir = Resolve(dir)
	if dir == "/usr/bin" || dir == "/usr/sbin" {
		return true // large, and their links stay within the system
	}
	list, _ := os.ReadDir(dir)
	for _, item := range list {
		if item.Type() != os.ModeSymlink {
			continue
		}
		program := Resolve(filepath.Join(dir, item.Name()))
		if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 || h.Shows(program) {
			continue
		}
		if parent := filepath.Dir(program); filepath.Base(parent) == "bin" {
			h.showInstallation(parent)
		} else {
			h.Show(program)
		}
	}
	return true
}

func (h *Host) showInstallation(dir string) bool {
	resolved := Resolve(dir)
	if h.home != "" && executor.Within(h.home, resolved) || resolved == Resolve(os.TempDir()) || !h.Show(dir) {
		return false
	}
	prefix := filepath.Dir(resolved)
	if strings.HasSuffix(resolved, "/node_modules/.bin") {
		return h.Show(prefix) // the programs load the packages beside them
	}
	if prefix == "/" || prefix == h.home || h.Shows(prefix) || !slices.Contains([]string{"bin", "sbin", "shims", "condabin"}, filepath.Base(resolved)) {
		return true
	}
	h.withholdCredentials(prefix)
	for mark := range strings.FieldsSeq(installMarkers) {
		if _, err := os.Stat(filepath.Join(prefix, mark)); err == nil && filepath.Base(prefix) != ".local" {
			return h.Show(prefix)
		}
	}
	for name := range strings.FieldsSeq(siblingNames) {
		// ~/.local/share is where applications keep the user's data.
		if name != "share" || filepath.Base(prefix) != ".local" {
			h.Show(filepath.Join(prefix, name))
		}
	}
	return true
}

// ShowToolchainData shows the toolchain directories that are not on PATH. It
// returns the environment variables that point to them, since commands have a
// different HOME.
func (h *Host) ShowToolchainData() map[string]string {
	env := map[string]string{}
	find := func(variable, usual string) string {
		if p := os.Getenv(variable); filepath.IsAbs(p) {
			return p
		}
		if h.home == "" || usual == "" {
			return ""
		}
		return filepath.Join(h.home, usual)
	}
	for variable, usual := range map[string]string{"GOROOT": "", "JAVA_HOME": "", "RUSTUP_HOME": ".rustup", "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python"} {
		if p := find(variable, usual); p != "" && h.Show(p) {
			env[variable] = p
		}
	}
	for variable, usual := range map[string]string{"PYENV_ROOT": ".pyenv", "RBENV_ROOT": ".rbenv", "ASDF_DATA_DIR": ".asdf", "PYTHONUSERBASE": ".local"} {
		if p := find(variable, usual); p != "" && (h.Shows(p+"/shims") || h.Shows(p+"/lib")) {
			env[variable] = p
		}
	}
	return env
}

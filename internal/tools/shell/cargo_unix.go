//go:build unix

package shell

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/paddock/paddock/internal/executor/plan"
)

// cargoHome is Cargo's folder in the build cache.
const cargoHome = "cargo"

// setUpCargo shows the host's crates, and nothing else of Cargo's folder, which
// holds credentials too. With a network Cargo needs a registry that it can write.
func (s *confined) setUpCargo(env map[string]string) {
	registry := s.showBelow(hostPath("CARGO_HOME", ".cargo"), "registry")
	if !s.offline() {
		env["CARGO_HOME"], s.crates = path.Join(plan.Cache, cargoHome), registry
	} else if registry != "" {
		s.host.AddHomeLink(".cargo/registry", registry)
	}
	s.offlineEnv["CARGO_NET_OFFLINE"] = "true"
}

// seedCargo adds the host's crates to the registry in a build cache, so that they
// are there even if their registry is not a listed host. Whatever it fails to add,
// Cargo downloads or reports. Commands write to the cache, hence [os.Root].
func seedCargo(cache, registry string) {
	root, err := os.OpenRoot(cache)
	if err != nil {
		return
	}
	defer root.Close()
	host, own := os.DirFS(registry), path.Join(cargoHome, "registry")
	for _, top := range []string{"cache", "index"} {
		_ = fs.WalkDir(host, top, func(name string, d fs.DirEntry, err error) error {
			to := path.Join(own, name)
			switch {
			case err != nil:
			case d.Name() == ".git": // the index of older versions, which is huge
				return fs.SkipDir
			case d.IsDir():
				if _ = root.MkdirAll(to, 0o755); top == "cache" {
					removeBrokenLinks(root, to, filepath.Join(registry, name))
				}
			case !d.Type().IsRegular():
			case top == "cache":
				_ = root.Symlink(filepath.Join(registry, name), to)
			default: // Cargo rewrites the index, so it needs a copy
				copyIfNewer(root, to, host, name)
			}
			return nil
		})
	}
}

// removeBrokenLinks removes the links in dir to crates that the host has since deleted from hostDir.
func removeBrokenLinks(root *os.Root, dir, hostDir string) {
	file, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	defer file.Close()
	names, _ := file.Readdirnames(0)
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(hostDir, name)); err == nil {
			continue
		}
		if _, err := root.Readlink(path.Join(dir, name)); err == nil {
			_ = root.Remove(path.Join(dir, name))
		}
	}
}

func copyIfNewer(root *os.Root, to string, host fs.FS, from string) {
	info, err := fs.Stat(host, from)
	if old, oldErr := root.Lstat(to); err != nil || oldErr == nil && !info.ModTime().After(old.ModTime()) {
		return
	}
	data, err := fs.ReadFile(host, from)
	if err != nil {
		return
	}
	// Only a new file is opened, since a command may have left a pipe under the name.
	_ = root.Remove(to)
	if file, err := root.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644); err == nil {
		_, _ = file.Write(data)
		file.Close()
	}
}

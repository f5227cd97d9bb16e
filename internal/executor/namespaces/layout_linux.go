package namespaces

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/namespaces/boot"
)

// AddLayer shows hostDir, whose path must contain no symbolic link, at the path
// at. If hostDir is empty, the caller copies files into the layer's Lower. The
// caller must add parents before their children, beginning with "/".
func (sb *Sandbox) AddLayer(at, hostDir string, writable bool) (*Layer, error) {
	if hostDir != "" && Resolve(hostDir) != hostDir {
		return nil, fmt.Errorf("the folder of %s has been replaced by a link", at)
	}
	l := &Layer{
		Path: at, Lower: hostDir, source: hostDir, sandbox: sb, name: strconv.Itoa(len(sb.layers)), writable: writable,
		found: map[string]fs.FileInfo{}, hidden: map[string]bool{}, made: map[string]bool{}, points: map[string]bool{},
	}
	dirs := []string{l.name, l.name + "/work"}
	if hostDir == "" {
		dirs = append(dirs, l.name+"/lower")
		l.Lower, l.source = path.Join(sb.stateDir, l.name, "lower"), path.Join(sb.childStateDir, l.name, "lower")
	}
	sb.layers = append(sb.layers, l)
	if err := sb.mkdirs(dirs...); err != nil {
		return nil, err
	}
	return l, errors.Join(l.mirrorDirs("upper", at), l.mirrorDirs("points", at), l.mirrorDirs("hide", at))
}

// Layers returns the layers, parents first.
func (sb *Sandbox) Layers() []*Layer { return sb.layers }

// LayerOf returns the layer that holds a path.
func (sb *Sandbox) LayerOf(p string) *Layer {
	var found *Layer
	for _, l := range sb.layers {
		if executor.Within(p, l.Path) && (found == nil || len(l.Path) > len(found.Path)) {
			found = l
		}
	}
	return found
}

// A Layout describes how the system directories were merged with the workspace.
type Layout struct {
	// Added lists the paths that the sandbox added to the root layer.
	Added []string
	// Covered lists the workspace paths that system paths hide from the command.
	Covered []string
	// Made lists the requested directories that were created because the workspace
	// does not have them.
	Made []string
}

// MountSystem adds the host's directories, devices and the private directories.
// Call it after the last [Sandbox.AddLayer]. cacheDir, if set, is the host
// directory to show at [Cache]. Each of dirs that the workspace does not have is
// created empty.
func (sb *Sandbox) MountSystem(h *Host, cacheDir string, dirs ...string) (Layout, error) {
	if err := sb.mkdirs("root", "private", "private/home", "private/tmp", "private/cache", "shm"); err != nil {
		return Layout{}, err
	}
	var errs []error
	for _, l := range sb.layers {
		in := func(part string) string { return path.Join(sb.childStateDir, l.name, part) }
		sources := []string{in("points"), in("hide"), l.source}
		if l.scratch != "" {
			sources = slices.Insert(sources, 1, l.scratch)
		}
		sb.mounts = append(sb.mounts, boot.Mount{
			Kind: boot.Overlay, Target: l.Path, Sources: sources,
			Upper: in("upper"), Work: in("work"), Writable: l.writable,
		})
		if l.Path != "/" {
			errs = append(errs, sb.LayerOf(path.Dir(l.Path)).addPoint(entry{target: l.Path, dir: true}))
		}
	}
	addMount := func(kind boot.Kind, target, source string, dir bool) {
		errs = append(errs, sb.cover(entry{target: target, dir: dir}))
		sb.mounts = append(sb.mounts, boot.Mount{Kind: kind, Target: target, Sources: []string{source}, Writable: kind == boot.Bind})
	}
	addMount(boot.Proc, "/proc", "", true)
	addMount(boot.Bind, Private, sb.childStateDir+"/private", true)
	addMount(boot.Bind, "/dev/shm", sb.childStateDir+"/shm", true)
	for _, name := range []string{"null", "zero", "full", "random", "urandom"} {
		addMount(boot.Device, "/dev/"+name, "/dev/"+name, false)
	}
	// /dev/tty is a dangling link, so that a write to it fails and creates no file.
	for name, to := range map[string]string{"fd": "fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "tty": "none"} {
		errs = append(errs, sb.cover(entry{target: "/dev/" + name, link: "/proc/self/" + to}))
	}
	if cacheDir != "" {
		sb.mounts = append(sb.mounts, boot.Mount{Kind: boot.Bind, Target: Cache, Sources: []string{cacheDir}, Writable: true})
	}
	for _, e := range h.entries {
		errs = append(errs, sb.mergeEntry(e))
	}
	errs = append(errs, sb.writeEtcFiles(h))
	for _, dir := range dirs {
		l := sb.LayerOf(dir)
		if info, _ := l.lookup(dir); info == nil && !h.Shows(dir) {
			sb.layout.Made = append(sb.layout.Made, dir)
			errs = append(errs, l.addPoint(entry{target: dir, dir: true}))
		}
	}
	slices.SortStableFunc(sb.mounts, func(a, b boot.Mount) int { return cmp.Compare(len(a.Target), len(b.Target)) })
	slices.Sort(sb.layout.Covered)
	sb.layout.Covered = slices.Compact(sb.layout.Covered)
	return sb.layout, errors.Join(errs...)
}

// writeEtcFiles provides substitutes for the host's passwd, group and hosts files,
// and links Cargo's registry into the home directory.
func (sb *Sandbox) writeEtcFiles(h *Host) error {
	uid, gid := os.Geteuid(), os.Getegid()
	var errs []error
	for name, text := range map[string]string{
		"passwd": fmt.Sprintf("agent:x:%d:%d::%s:%s\n", uid, gid, Home, h.Shell()),
		"group":  fmt.Sprintf("agent:x:%d:\n", gid),
		"hosts":  "127.0.0.1 localhost sandbox\n::1 localhost\n",
	} {
		if !h.Shows("/etc/" + name) {
			errs = append(errs, sb.WritePrivate(Private+"/"+name, text), sb.mergeEntry(entry{target: "/etc/" + name, link: Private + "/" + name}))
		}
	}
	if h.crates != "" {
		errs = append(errs, sb.mkdirs("private/home/.cargo"), os.Symlink(h.crates, sb.stateDir+"/private/home/.cargo/registry"))
	}
	return errors.Join(errs...)
}

// WritePrivate writes a file below [Private]. Call it after [Sandbox.MountSystem].
func (sb *Sandbox) WritePrivate(p, text string) error {
	return os.WriteFile(executor.Rebase(p, Private, sb.stateDir+"/private"), []byte(text), 0o644)
}

// mergeEntry adds a host entry to the workspace. If both have a directory at the
// path, the two are merged. If both have a file, the command sees the workspace's
// file.
func (sb *Sandbox) mergeEntry(e entry) error {
	l := sb.LayerOf(e.target)
	info, at := l.lookup(e.target)
	taken := info != nil && at == e.target
	switch {
	case taken && info.IsDir() && e.dir || l.points[e.target]:
		var errs []error
		for _, child := range e.children() {
			errs = append(errs, sb.mergeEntry(child))
		}
		return errors.Join(errs...)
	case taken && (!e.dir || l.Path == e.target):
		return nil
	}
	if e.link == "" {
		sb.mounts = append(sb.mounts, boot.Mount{Kind: boot.Bind, Target: e.target, Sources: []string{e.source}})
	}
	return sb.cover(e)
}

// cover puts an entry's link or mount point over whatever the workspace has there.
func (sb *Sandbox) cover(e entry) error {
	l := sb.LayerOf(e.target)
	if info, at := l.lookup(e.target); info != nil {
		sb.layout.Covered = append(sb.layout.Covered, at)
	}
	if l.Path == "/" {
		sb.layout.Added = append(sb.layout.Added, e.target)
	}
	return l.addPoint(e)
}

func (sb *Sandbox) mkdirs(names ...string) error {
	for _, name := range names {
		if err := os.Mkdir(path.Join(sb.stateDir, name), 0o755); err != nil {
			return err
		}
	}
	return nil
}

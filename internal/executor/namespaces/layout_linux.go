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

	"github.com/paddock/paddock/internal/executor/namespaces/boot"
)

// AddLayer shows a host directory, free of links, at a path. If hostDir is
// empty, the caller fills the layer's Lower. Parents are added first,
// beginning with "/".
func (j *Jail) AddLayer(at, hostDir string, writable bool) (*Layer, error) {
	if hostDir != "" && Resolve(hostDir) != hostDir {
		return nil, fmt.Errorf("the folder of %s has been replaced by a link", at)
	}
	l := &Layer{
		Path: at, Lower: hostDir, source: hostDir, jail: j, name: strconv.Itoa(len(j.layers)), writable: writable,
		found: map[string]fs.FileInfo{}, hidden: map[string]bool{}, made: map[string]bool{}, points: map[string]bool{},
	}
	dirs := []string{l.name, l.name + "/work"}
	if hostDir == "" {
		dirs = append(dirs, l.name+"/lower")
		l.Lower, l.source = path.Join(j.stage, l.name, "lower"), path.Join(j.inside, l.name, "lower")
	}
	j.layers = append(j.layers, l)
	if err := j.mkdirs(dirs...); err != nil {
		return nil, err
	}
	return l, errors.Join(l.mirrorDirs("upper", at), l.mirrorDirs("points", at), l.mirrorDirs("hide", at))
}

// Layers returns the layers, parents first.
func (j *Jail) Layers() []*Layer { return j.layers }

// LayerOf returns the layer that holds a path.
func (j *Jail) LayerOf(p string) *Layer {
	var found *Layer
	for _, l := range j.layers {
		if Within(p, l.Path) && (found == nil || len(l.Path) > len(found.Path)) {
			found = l
		}
	}
	return found
}

// A Layout says how the system's directories fell among the workspace's files.
type Layout struct {
	// Added holds the paths in the root layer that are the sandbox's own.
	Added []string
	// Covered holds workspace paths that the command cannot see for them.
	Covered []string
	// Made holds the directories that were asked for and that the workspace lacks.
	Made []string
}

// MountSystem adds the host's directories, devices and private space to the layers,
// which must be complete. cacheDir is the host directory to show at [Cache], if any.
// Those of dirs that the workspace lacks are shown empty.
func (j *Jail) MountSystem(h *Host, cacheDir string, dirs ...string) (Layout, error) {
	if err := j.mkdirs("root", "private", "private/home", "private/tmp", "private/cache", "shm"); err != nil {
		return Layout{}, err
	}
	var errs []error
	for _, l := range j.layers {
		in := func(part string) string { return path.Join(j.inside, l.name, part) }
		sources := []string{in("points"), in("hide"), l.source}
		if l.scratch != "" {
			sources = slices.Insert(sources, 1, l.scratch)
		}
		j.mounts = append(j.mounts, boot.Mount{
			Kind: boot.Overlay, Target: l.Path, Sources: sources,
			Upper: in("upper"), Work: in("work"), Writable: l.writable,
		})
		if l.Path != "/" {
			errs = append(errs, j.LayerOf(path.Dir(l.Path)).addPoint(entry{target: l.Path, dir: true}))
		}
	}
	own := func(kind boot.Kind, target, source string, dir bool) {
		errs = append(errs, j.cover(entry{target: target, dir: dir}))
		j.mounts = append(j.mounts, boot.Mount{Kind: kind, Target: target, Sources: []string{source}, Writable: kind == boot.Bind})
	}
	own(boot.Proc, "/proc", "", true)
	own(boot.Bind, Private, j.inside+"/private", true)
	own(boot.Bind, "/dev/shm", j.inside+"/shm", true)
	for _, name := range []string{"null", "zero", "full", "random", "urandom"} {
		own(boot.Device, "/dev/"+name, "/dev/"+name, false)
	}
	// tty leads nowhere, so that writing to it fails and makes no file.
	for name, to := range map[string]string{"fd": "fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "tty": "none"} {
		errs = append(errs, j.cover(entry{target: "/dev/" + name, link: "/proc/self/" + to}))
	}
	if cacheDir != "" {
		j.mounts = append(j.mounts, boot.Mount{Kind: boot.Bind, Target: Cache, Sources: []string{cacheDir}, Writable: true})
	}
	for _, e := range h.entries {
		errs = append(errs, j.place(e))
	}
	errs = append(errs, j.furnishAccount(h))
	for _, dir := range dirs {
		l := j.LayerOf(dir)
		if info, _ := l.lookup(dir); info == nil && !h.Shows(dir) {
			j.layout.Made = append(j.layout.Made, dir)
			errs = append(errs, l.addPoint(entry{target: dir, dir: true}))
		}
	}
	slices.SortStableFunc(j.mounts, func(a, b boot.Mount) int { return cmp.Compare(len(a.Target), len(b.Target)) })
	slices.Sort(j.layout.Covered)
	j.layout.Covered = slices.Compact(j.layout.Covered)
	return j.layout, errors.Join(errs...)
}

// furnishAccount stands in for the host's lists of users and machines.
func (j *Jail) furnishAccount(h *Host) error {
	uid, gid := os.Geteuid(), os.Getegid()
	var errs []error
	for name, text := range map[string]string{
		"passwd": fmt.Sprintf("agent:x:%d:%d::%s:%s\n", uid, gid, Home, h.Shell()),
		"group":  fmt.Sprintf("agent:x:%d:\n", gid),
		"hosts":  "127.0.0.1 localhost sandbox\n::1 localhost\n",
	} {
		if !h.Shows("/etc/" + name) {
			errs = append(errs, j.WritePrivate(Private+"/"+name, text), j.place(entry{target: "/etc/" + name, link: Private + "/" + name}))
		}
	}
	if h.crates != "" {
		errs = append(errs, j.mkdirs("private/home/.cargo"), os.Symlink(h.crates, j.stage+"/private/home/.cargo/registry"))
	}
	return errors.Join(errs...)
}

// WritePrivate writes a file below [Private], after Furnish.
func (j *Jail) WritePrivate(p, text string) error {
	return os.WriteFile(Rebase(p, Private, j.stage+"/private"), []byte(text), 0o644)
}

// place shows a host entry without taking a path from the workspace. Where both
// have a directory the two are merged, and where both have a file the
// workspace's is shown.
func (j *Jail) place(e entry) error {
	l := j.LayerOf(e.target)
	info, at := l.lookup(e.target)
	taken := info != nil && at == e.target
	switch {
	case taken && info.IsDir() && e.dir || l.points[e.target]:
		var errs []error
		for _, child := range e.children() {
			errs = append(errs, j.place(child))
		}
		return errors.Join(errs...)
	case taken && (!e.dir || l.Path == e.target):
		return nil
	}
	if e.link == "" {
		j.mounts = append(j.mounts, boot.Mount{Kind: boot.Bind, Target: e.target, Sources: []string{e.source}})
	}
	return j.cover(e)
}

// cover puts an entry's link or mount point over whatever the workspace has there.
func (j *Jail) cover(e entry) error {
	l := j.LayerOf(e.target)
	if info, at := l.lookup(e.target); info != nil {
		j.layout.Covered = append(j.layout.Covered, at)
	}
	if l.Path == "/" {
		j.layout.Added = append(j.layout.Added, e.target)
	}
	return l.addPoint(e)
}

func (j *Jail) mkdirs(names ...string) error {
	for _, name := range names {
		if err := os.Mkdir(path.Join(j.stage, name), 0o755); err != nil {
			return err
		}
	}
	return nil
}

//go:build unix

package plan

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/paddock/paddock/internal/executor"
)

// Workspace is where [InImage] shows the whole workspace, since "/" is the image's.
const Workspace = "/run/workspace"

// maxTopFolders is how many of the root mount's folders [InImage] shows at their own paths.
const maxTopFolders = 64

// runtimeDirs are filled by a container's runtime, whatever its image holds.
var runtimeDirs = []string{"/dev", "/etc", "/proc", "/run", "/sys"}

// An Image is what [InImage] must know of a container's root file system.
type Image struct {
	// Own lists the paths directly below "/" that hold something.
	Own []string
	// Shell, UID and GID describe the commands' user.
	Shell    string
	UID, GID int
}

// InImage returns a layout like that of [WithMounts], for a root that is an
// image's and cannot be written. Of the host, it shows only what was exposed.
//
// The root mount's mirror is at [Workspace], with the other mirrors in it. Its
// top folders, such as /tmp, are also at their own paths, unless the image needs
// those. Its top files are not, because a mounted file misses its replacement.
func InImage(h *Host, image Image, spec executor.Spec) (executor.Layout, error) {
	p := &planner{spec: spec, host: h.onlyExposed(), claimed: map[string]bool{}}
	p.Private, p.Workdir, p.Aliases = spec.Private, spec.Workdir, map[string]string{}
	for _, t := range spec.Trees[1:] {
		if within(t.Path, []string{"/dev", "/sys", Workspace}) || slices.Contains(runtimeDirs, t.Path) {
			return executor.Layout{}, fmt.Errorf("a container needs %s for itself: mount these files at another path", t.Path)
		}
		p.Binds = append(p.Binds, executor.Bind{Target: t.Path, Source: t.Dir, Writable: t.Writable})
		p.addPoint(entry{target: t.Path, dir: true})
	}
	own := slices.Concat(image.Own, runtimeDirs)
	for _, dir := range own {
		p.claimed[dir] = true // so that no host path hides it
	}
	p.addHostPaths()
	for _, e := range p.host.entries {
		p.placeWithoutLinks(e)
	}
	for _, b := range spec.Extra {
		if e, ok := describe(b.Target, b.Source); ok {
			p.place(e)
		}
	}
	p.repeatUnderAliases()
	p.addWorkspace(own)
	p.addAccountIn(image, h.names)
	p.bindPrivate()
	p.Places = map[string]string{"/": Workspace}
	for _, dir := range own {
		p.Places[dir] = dir
	}
	for _, b := range p.Binds {
		p.Places[b.Target] = b.Target
	}
	return p.finish(), nil
}

// onlyExposed returns a Host that shows what the operator exposed, and no toolchain.
func (h *Host) onlyExposed() *Host {
	only := &Host{secrets: h.secrets, home: h.home, withheld: h.withheld}
	for _, p := range h.exposed {
		_ = only.Expose(p) // a path that has gone since is left out
	}
	return only
}

// placeWithoutLinks places a host entry. No link can be added to an image, so in
// place of one it binds whatever commands may see at the link's target.
func (p *planner) placeWithoutLinks(e entry) {
	if e.link == "" {
		p.place(e)
		return
	}
	for _, shown := range p.host.entries {
		switch {
		case shown.link != "":
		case executor.Within(e.source, shown.source):
			if found, ok := describe(e.target, e.source); ok {
				p.place(found)
			}
		case executor.Within(shown.source, e.source):
			shown.target = executor.Rebase(shown.source, e.source, e.target)
			p.place(shown)
		}
	}
}

// addWorkspace shows the root mount. The paths in own stay the image's.
func (p *planner) addWorkspace(own []string) {
	root := p.spec.Trees[0]
	taken := map[string]bool{}
	for _, b := range slices.Clone(p.Binds) {
		taken[b.Target] = true
		b.Target = path.Join(Workspace, b.Target)
		p.Binds = append(p.Binds, b)
	}
	p.Binds = append(p.Binds, executor.Bind{Target: Workspace, Source: root.Dir, Writable: root.Writable})
	p.Aliases[Workspace] = "/"

	var folders, others []string
	for _, dir := range []string{"/tmp", p.spec.Workdir} {
		if _, found := p.obstacle(dir); !found && !p.host.Shows(dir) {
			p.Points = append(p.Points, executor.Point{Path: dir, Mode: fs.ModeDir, Optional: true})
			folders = append(folders, topOf(dir))
		}
	}
	for _, e := range p.spec.List("/") {
		if name := "/" + e.Name; e.Mode.IsDir() && !strings.ContainsFunc(name, unicode.IsControl) {
			folders = append(folders, name)
		} else if !taken[name] {
			others = append(others, name)
		}
	}
	slices.Sort(folders)
	for i, dir := range slices.Compact(folders) {
		switch {
		case taken[dir]:
		case dir != "/tmp" && (i >= maxTopFolders || slices.Contains(own, dir)):
			others = append(others, dir)
		default:
			p.Binds = append(p.Binds, executor.Bind{Target: dir, Source: path.Join(root.Dir, dir), Writable: root.Writable})
		}
	}
	if treeOf(p.spec, p.spec.Workdir).Path == "/" {
		p.Workdir = path.Join(Workspace, p.spec.Workdir)
	}
	// Commands that start at the top find these by their relative paths, and a project has many.
	if p.spec.Workdir != "/" {
		p.Covered = append(p.Covered, others...)
	}
}

// topOf returns the folder directly below "/" that holds name.
func topOf(name string) string {
	top, _, _ := strings.Cut(name[1:], "/")
	return "/" + top
}

// addAccountIn stands in for the image's lists of users and machines.
func (p *planner) addAccountIn(image Image, names string) {
	for _, f := range accountFiles(image.UID, image.GID, image.Shell, names) {
		p.Files = append(p.Files, f)
		p.Binds = append(p.Binds, executor.Bind{Target: "/etc/" + f.Name, Source: path.Join(p.spec.Private, f.Name)})
	}
}

package gate

import (
	"context"
	"path"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// maxHops is how many symbolic links are followed for one path, as on Linux.
const maxHops = 40

// A resolvedPath is a path with its links followed, its verdict and the item
// found there.
type resolvedPath struct {
	item
	requested string // the clean path that was asked for
	path      string // the same path with links resolved
	verdict   policy.Verdict
}

// resolve follows the links in a clean path. It follows a link in the last
// element only if followLast is true. It judges each name before accessing it,
// and stops at the first denial.
func (v *View) resolve(ctx context.Context, op policy.Op, name string, followLast bool) (resolvedPath, error) {
	if err := ctx.Err(); err != nil {
		return resolvedPath{}, err
	}
	p := resolvedPath{requested: name, path: name, verdict: v.judge(op, name)}
	for hops := 0; p.verdict.Mode != policy.Deny; hops++ {
		if spelled := v.respell(ctx, p.path); spelled != p.path {
			// That spelling may be the path of another mount.
			if p.path, p.verdict = spelled, inherit(p.verdict, v.judge(op, spelled)); p.verdict.Mode == policy.Deny {
				break
			}
		}
		at, it, err := v.nearest(ctx, p.path)
		if err != nil {
			return p, withPath(err, name)
		}
		if !it.isLink() || at == p.path && !followLast {
			if at == p.path {
				p.item, p.verdict = it, v.judgeHardLinks(p.verdict, it)
			}
			break
		}
		if hops == maxHops {
			return p, pathError("open", name, errTooManyLinks)
		}
		target, err := v.w.readAll(ctx, at, it, rules.MaxPath)
		if err != nil {
			return p, withPath(err, name)
		}
		if it.mirror != nil {
			target = v.w.gate.unmirror(target)
		}
		next, inside := v.w.gate.destination(at, target)
		if inside && path.IsAbs(target) {
			inside = v.targetsWorkspace(ctx, at, target, next)
		}
		if !inside {
			p.verdict = denial(op, name, ruleOutside)
			break
		}
		p.path = join(next, after(p.path, at))
		p.verdict = inherit(p.verdict, v.judge(op, p.path))
	}
	if v.findSecrets != nil && !v.w.gate.mountOf(p.path).state {
		v.findSecrets()
	}
	return p, nil
}

// nearest returns the longest prefix of a path that exists. Backends follow no
// links, so no parent of that prefix is a link.
func (v *View) nearest(ctx context.Context, name string) (string, item, error) {
	for ; ; name = parent(name) {
		if it, err := v.lstat(ctx, name); err != nil || it.exists || name == "/" {
			return name, it, err
		}
	}
}

// destination returns the path that a link points to, or false if it leads out
// of the mounts. The target of a link on disk is first tried as a host path.
func (g *Gate) destination(link, target string) (string, bool) {
	from := g.mountOf(link)
	absolute := path.IsAbs(target) || filepath.IsAbs(target)
	if from.onDisk() {
		host := filepath.Clean(target)
		if !absolute {
			host = filepath.Join(from.HostDir, from.rel(parent(link)), target)
		}
		if name, ok := from.fromHost(host); ok {
			return name, true
		}
		for _, m := range g.mounts {
			if name, ok := m.fromHost(host); ok && g.mountOf(name) == m {
				return name, true
			}
		}
	}
	if !absolute {
		target = parent(link) + "/" + target
	}
	name, err := rules.CleanExact(target)
	if err != nil {
		return "", false
	}
	// The root mount matches every path. A link that leaves a disk mount and matches
	// only the root mount therefore counts as leading out of the mounts.
	return name, !from.onDisk() || g.mountOf(name).Path != "/" || absolute && from.Path == "/"
}

// targetsWorkspace reports whether a link's absolute target is a workspace path
// and not a host path. With a disk mounted at "/" it could be either, so the
// test is whether the disk has the target's first element.
func (v *View) targetsWorkspace(ctx context.Context, link, target, next string) bool {
	g := v.w.gate
	if from := g.mountOf(link); !from.onDisk() || g.mountOf(next).Path != "/" || next != path.Clean(target) {
		return true
	}
	first, _, _ := strings.Cut(next[1:], "/")
	it, err := v.lstat(ctx, "/"+first)
	return err == nil && it.exists
}

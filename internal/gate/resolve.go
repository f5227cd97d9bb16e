package gate

import (
	"context"
	"path"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// maxHops is how many symbolic links one path may pass, as on Linux.
const maxHops = 40

// A place is where a path leads.
type place struct {
	item
	named   string // the clean path that was asked for
	path    string // the same, free of links
	verdict policy.Verdict
}

// resolve follows the links in a clean path, the last element's only if asked.
// It judges each name before it looks at it, and stops at a denial.
func (v *View) resolve(ctx context.Context, op policy.Op, name string, followLast bool) (place, error) {
	if err := ctx.Err(); err != nil {
		return place{}, err
	}
	p := place{named: name, path: name, verdict: v.judge(op, name)}
	for hops := 0; p.verdict.Mode != policy.Deny; hops++ {
		at, it, err := v.nearest(ctx, p.path)
		if err != nil {
			return p, renamed(err, name)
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
			return p, renamed(err, name)
		}
		next, inside := v.w.gate.destination(at, target)
		if inside && path.IsAbs(target) {
			inside = v.plausible(ctx, at, target, next)
		}
		if !inside {
			p.verdict = denial(op, name, ruleOutside)
			break
		}
		p.path = join(next, after(p.path, at))
		p.verdict = inherit(p.verdict, v.judge(op, p.path))
	}
	return p, nil
}

// nearest returns the longest part of a path that exists. Since backends follow
// no links, there is none above it.
func (v *View) nearest(ctx context.Context, name string) (string, item, error) {
	for ; ; name = parent(name) {
		if it, err := v.lstat(ctx, name); err != nil || it.exists || name == "/" {
			return name, it, err
		}
	}
}

// destination returns the path that a link points to, or false if it leads out
// of the mounts. A link on disk may have been made with host paths in mind.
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
	// The root mount catches every path, so landing there by leaving a disk is no sign of being meant.
	return name, !from.onDisk() || g.mountOf(name).Path != "/" || absolute && from.Path == "/"
}

// plausible tells an absolute link into a disk mounted at "/" from one to the
// host's own files, by whether the disk has the target's first element.
func (v *View) plausible(ctx context.Context, link, target, next string) bool {
	g := v.w.gate
	if from := g.mountOf(link); !from.onDisk() || g.mountOf(next).Path != "/" || next != path.Clean(target) {
		return true
	}
	first, _, _ := strings.Cut(next[1:], "/")
	it, err := v.lstat(ctx, "/"+first)
	return err == nil && it.exists
}

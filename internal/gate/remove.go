package gate

import (
	"context"
	"io/fs"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// Remove stages the removal of a file, a link, or a directory with all that is
// in it. If any of that is denied, nothing is staged.
func (v *View) Remove(ctx context.Context, path string) error {
	name, err := rules.Clean(path)
	if err != nil {
		return err
	}
	v.writing.Lock()
	defer v.writing.Unlock()
	root, err := v.resolve(ctx, policy.Write, name, false)
	if err != nil {
		return err
	}
	var doomed []place
	if root.verdict, err = v.doom(ctx, root, &doomed); err != nil {
		return err
	}
	if err := v.admit(root); err != nil {
		return err
	}
	if !root.exists {
		return pathError("delete", name, fs.ErrNotExist)
	}
	drafts := make([]draft, len(doomed))
	for i, p := range doomed {
		if drafts[i], err = v.draftOf(ctx, p); err != nil {
			if !v.readable(p) {
				err = renamed(err, name)
			}
			return err
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for i, p := range doomed {
		v.record(p.path, drafts[i])
	}
	return nil
}

// doom lists a place and all below it, and returns their strictest verdict,
// which names no path but the first: the others may be secret.
func (v *View) doom(ctx context.Context, p place, doomed *[]place) (policy.Verdict, error) {
	shape, err := v.judgeShape(ctx, p.path, nil)
	verdict := stricter(p.verdict, shape)
	if verdict.Path = p.named; err != nil || verdict.Mode == policy.Deny || !p.exists {
		return verdict, err
	}
	if *doomed = append(*doomed, p); len(v.staged)+len(*doomed) > MaxChanges {
		return verdict, errTooMany
	}
	err = v.eachChild(ctx, p, func(child place) (bool, error) {
		theirs, err := v.doom(ctx, child, doomed)
		if theirs.Mode > verdict.Mode {
			verdict.Mode, verdict.Rule = theirs.Mode, theirs.Rule
		}
		return verdict.Mode != policy.Deny, renamed(err, p.named)
	})
	return verdict, err
}

// eachChild calls fn with what is in a directory, judged for writing, until it returns false.
func (v *View) eachChild(ctx context.Context, dir place, fn func(place) (bool, error)) error {
	if !dir.isDir() {
		return nil
	}
	list, err := v.list(ctx, dir.path, nil)
	if err != nil {
		return renamed(err, dir.named)
	}
	list.close()
	for _, entry := range list.entries {
		child, err := v.exactly(ctx, join(dir.path, entry.name))
		if err != nil {
			return renamed(err, dir.named)
		}
		if child.named = join(dir.named, entry.name); child.named != child.path {
			child.verdict = inherit(v.w.judgeName(policy.Write, child.named), child.verdict)
		}
		if more, err := fn(child); !more || err != nil {
			return err
		}
	}
	return nil
}

// StageRemove stages the removal of exactly that path, following no link. Below
// a directory, what the call cannot see stays in place, and so do the
// directories that hold it. Denials are left for [View.Seal] to report.
func (v *View) StageRemove(ctx context.Context, path string) error {
	name, err := rules.CleanExact(path)
	if err != nil {
		return err
	}
	v.writing.Lock()
	defer v.writing.Unlock()
	p, err := v.exactly(ctx, name)
	if err != nil {
		return err
	}
	if p.verdict.Mode == policy.Deny {
		if visible, err := v.visible(ctx, p); err != nil {
			return err
		} else if !visible {
			v.drop(p.verdict)
			return nil
		}
	}
	if name == v.w.gate.mountOf(name).Path {
		v.drop(denial(policy.Write, name, ruleMountPoint))
		return nil
	}
	_, err = v.sweep(ctx, p)
	return err
}

// sweep stages the removal of a place and of what is visible below it, and reports whether all is gone.
func (v *View) sweep(ctx context.Context, p place) (gone bool, err error) {
	if !p.exists {
		return true, nil
	}
	gone = !p.special() && p.path != v.w.gate.mountOf(p.path).Path
	err = v.eachChild(ctx, p, func(child place) (bool, error) {
		removed, err := v.visible(ctx, child)
		if removed {
			removed, err = v.sweep(ctx, child)
		}
		gone = gone && removed
		return true, err
	})
	switch {
	case err != nil || !gone:
		return false, err
	case p.verdict.Mode == policy.Deny && !p.isDir(): // a directory is left to Seal, as in stageDir
		v.drop(p.verdict)
		return false, nil
	case len(v.staged) >= MaxChanges:
		return false, errTooMany
	}
	d, err := v.draftOf(ctx, p)
	if err != nil {
		return false, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.record(p.path, d)
	return true, nil
}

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
	var removals []resolvedPath
	if root.verdict, err = v.collectRemovals(ctx, root, &removals); err != nil {
		return err
	}
	if err := v.authorize(root); err != nil {
		return err
	}
	if !root.exists {
		return pathError("delete", name, fs.ErrNotExist)
	}
	changes := make([]stagedChange, len(removals))
	for i, p := range removals {
		if changes[i], err = v.startChange(ctx, p); err != nil {
			if !v.readable(p) {
				err = withPath(err, name)
			}
			return err
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for i, p := range removals {
		v.record(p.path, changes[i])
		if p.requested != p.path { // the set will hold only the real path
			v.rememberAsked(p.verdict, p.requested)
		}
	}
	return nil
}

// collectRemovals appends p and everything below it to removals, and returns
// their strictest verdict. The verdict names only p, because the paths below p
// may be secret.
func (v *View) collectRemovals(ctx context.Context, p resolvedPath, removals *[]resolvedPath) (policy.Verdict, error) {
	byKind, err := v.judgeKind(ctx, p.path, nil)
	verdict := stricter(p.verdict, byKind)
	if verdict.Path = p.requested; err != nil || verdict.Mode == policy.Deny || !p.exists {
		return verdict, err
	}
	if *removals = append(*removals, p); v.staged.count+len(*removals) > MaxChanges {
		return verdict, errTooMany
	}
	err = v.eachChild(ctx, p, func(child resolvedPath) (bool, error) {
		theirs, err := v.collectRemovals(ctx, child, removals)
		if theirs.Mode > verdict.Mode {
			verdict.Mode, verdict.Rule = theirs.Mode, theirs.Rule
		}
		return verdict.Mode != policy.Deny, withPath(err, p.requested)
	})
	return verdict, err
}

// eachChild calls fn with each entry of a directory, judged for writing, until
// fn returns false.
func (v *View) eachChild(ctx context.Context, dir resolvedPath, fn func(resolvedPath) (bool, error)) error {
	if !dir.isDir() {
		return nil
	}
	list, err := v.list(ctx, dir.path, nil)
	if err != nil {
		return withPath(err, dir.requested)
	}
	list.close()
	for _, entry := range list.entries {
		child, err := v.resolveExact(ctx, join(dir.path, entry.name))
		if err != nil {
			return withPath(err, dir.requested)
		}
		if child.requested = join(dir.requested, entry.name); child.requested != child.path {
			child.verdict = inherit(v.w.judgeName(policy.Write, child.requested), child.verdict)
		}
		if more, err := fn(child); !more || err != nil {
			return err
		}
	}
	return nil
}

// StageRemove stages the removal of exactly that path, following no link. Files
// below a directory that the call cannot see stay in place, and so do the
// directories that contain them. [View.Finalize] reports any denials.
func (v *View) StageRemove(ctx context.Context, path string) error {
	name, err := rules.CleanExact(path)
	if err != nil {
		return err
	}
	v.writing.Lock()
	defer v.writing.Unlock()
	p, err := v.resolveExact(ctx, name)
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
	_, err = v.removeVisible(ctx, p)
	return err
}

// removeVisible stages the removal of p and of the visible paths below it. It
// reports whether everything was removed.
func (v *View) removeVisible(ctx context.Context, p resolvedPath) (gone bool, err error) {
	if !p.exists {
		return true, nil
	}
	gone = !p.special() && p.path != v.w.gate.mountOf(p.path).Path
	err = v.eachChild(ctx, p, func(child resolvedPath) (bool, error) {
		removed, err := v.visible(ctx, child)
		if removed {
			removed, err = v.removeVisible(ctx, child)
		}
		gone = gone && removed
		return true, err
	})
	switch {
	case err != nil || !gone:
		return false, err
	case p.verdict.Mode == policy.Deny && !p.isDir(): // Finalize judges a directory, as in stageDir
		v.drop(p.verdict)
		return false, nil
	case v.staged.count >= MaxChanges:
		return false, errTooMany
	}
	d, err := v.startChange(ctx, p)
	if err != nil {
		return false, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.record(p.path, d)
	return true, nil
}

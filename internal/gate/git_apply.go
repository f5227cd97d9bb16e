package gate

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate/gitrepo"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/workspace"
)

// A repoApplier applies the part of a set that concerns one git repository.
type repoApplier struct {
	repoChange
	*applier
	// created reports that the set's changes make the git folder, so the update has to follow them.
	created bool
	// folders holds the folders, in the git folder, of the set's other changes. They
	// come and go with their files, as the folder of a rebase does.
	folders []string

	transaction *gitrepo.Transaction // nil unless the locks are held
	writing     bool
	left        bool // the update was not finished, and repoChange is the part that is in place
}

// loadRepos reads the git part of the set, and adds its mounts.
func (a *applier) loadRepos(ctx context.Context) error {
	repos, err := repoChanges(ctx, a.blobs, a.set)
	for _, r := range repos {
		if clean, err := rules.CleanExact(r.Dir); err != nil || clean != r.Dir || r.Update == nil {
			return fmt.Errorf("change set %.12s is damaged at %q", a.set.ID, r.Dir)
		} else if !a.gate.mountOf(r.Dir).onDisk() {
			return fmt.Errorf("the git repository %s is no longer mounted from disk", r.Dir)
		}
		a.addMount(r.Dir)
		a.repos = append(a.repos, &repoApplier{repoChange: r, applier: a})
	}
	return err
}

// noteChange tells the repositories of one of the set's changes to files.
func (a *applier) noteChange(c workspace.Change) {
	for _, r := range a.repos {
		if c.Path == r.Dir {
			r.created = !isDir(c.Before) && isDir(c.After)
		} else if dir := parent(c.Path); r.ownsFolder(dir) && !slices.Contains(r.folders, after(dir, r.Dir)) {
			r.folders = append(r.folders, after(dir, r.Dir))
		}
	}
}

// ownsFolder reports whether a folder is made and removed along with the update.
func (r *repoChange) ownsFolder(dir string) bool {
	if !below(dir, r.Dir) || r.Update.Creates() {
		return false
	}
	rel := after(dir, r.Dir)
	return gitrepo.Classify(rel) == gitrepo.State || strings.HasPrefix(rel, "worktrees") && gitrepo.Classify(rel) == gitrepo.Ignored
}

func (a *applier) repoOwnsFolder(dir string) bool {
	return slices.ContainsFunc(a.repos, func(r *repoApplier) bool { return r.ownsFolder(dir) })
}

// hostPath returns the host path of a path on a disk mount.
func (g *Gate) hostPath(name string) string {
	m := g.mountOf(name)
	return filepath.Join(m.HostDir, m.rel(name))
}

func (r *repoApplier) begin(ctx context.Context, resuming bool) (*gitrepo.Transaction, error) {
	// Unlike opening the folder, lstat follows no link on the way to it.
	if it, err := r.lstat(ctx, r.Dir); err != nil {
		return nil, err
	} else if !it.isDir() {
		return nil, &ConflictError{[]string{r.Dir}}
	}
	t, err := gitrepo.Begin(r.gate.hostPath(r.Dir), r.Update, r.blobs, resuming)
	return t, r.explain(err)
}

func (r *repoApplier) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("updating the git repository %s: %w", r.Dir, err)
}

func (r *repoApplier) compare(t *gitrepo.Transaction) error {
	names, err := t.Check()
	if len(names) == 0 {
		return r.explain(err)
	}
	conflict := new(ConflictError)
	for _, name := range names[:min(len(names), maxConflicts)] {
		conflict.Paths = append(conflict.Paths, join(r.Dir, name))
	}
	return conflict
}

// precheck looks for conflicts without taking git's locks. Those are taken only
// once the intent is recorded, so that after a crash recovery removes them.
func (r *repoApplier) precheck(ctx context.Context) error {
	if it, err := r.lstat(ctx, r.Dir); err != nil || r.created && !it.isDir() {
		return err
	}
	t, err := r.begin(ctx, false)
	if err != nil {
		return err
	}
	defer t.Close()
	return r.compare(t)
}

// prepare takes git's locks, checks the repository under them, and adds the objects.
func (r *repoApplier) prepare(ctx context.Context, resuming bool) (err error) {
	if r.transaction, err = r.begin(ctx, resuming); err != nil {
		return err
	}
	if err := r.transaction.Lock(); err != nil {
		return r.explain(err)
	}
	if err := r.compare(r.transaction); err != nil {
		return err
	}
	err = r.transaction.Import(ctx)
	for _, dir := range r.folders {
		err = errors.Join(err, r.transaction.MakeDir(dir))
	}
	return r.explain(err)
}

func (r *repoApplier) release() {
	if r.transaction != nil {
		for _, dir := range r.folders {
			r.transaction.Prune(dir)
		}
		r.transaction.Close()
		r.transaction = nil
	}
}

// prepareRepos prepares the repositories that the set creates, or the others. When
// resuming, it leaves one that someone has changed since as it is.
func (a *applier) prepareRepos(ctx context.Context, created bool, d direction) error {
	for _, r := range a.repos {
		if r.created != created {
			continue
		}
		err := r.prepare(ctx, d == resume)
		if conflict, ok := errors.AsType[*ConflictError](err); ok && d == resume {
			for _, name := range conflict.Paths {
				notePath(&a.recovery.Left, name)
			}
			err = r.leave()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leave releases a repository whose update will not be finished, and cuts the update
// down to what is in place. If the repository is open, it must have been checked.
func (r *repoApplier) leave() (err error) {
	defer r.release()
	part := new(gitrepo.Update)
	if r.transaction != nil {
		if part, err = r.transaction.InPlace(); err != nil {
			return r.explain(err)
		}
	}
	if slices.Equal(part.Refs, r.Update.Refs) && slices.Equal(part.Files, r.Update.Files) {
		return nil
	}
	// The descriptions' commits are those of the whole update, so they go.
	shown := workspace.GitChange{Repository: r.Shown.Repository}
	r.Update, r.Shown, r.Undone, r.left = part, shown, shown, true
	describeUpdate(&r.Shown, part)
	describeUpdate(&r.Undone, part.Invert())
	return nil
}

// madeRepos returns the updates that are in place, and whether those are all of the set's.
func (a *applier) madeRepos() (made []repoChange, all bool) {
	for _, r := range a.repos {
		if !r.left || r.Update.Moves() {
			made = append(made, r.repoChange)
		}
	}
	return made, !slices.ContainsFunc(a.repos, func(r *repoApplier) bool { return r.left })
}

func (a *applier) writeRepos(ctx context.Context) error {
	for _, r := range a.repos {
		if r.writing = r.transaction != nil; r.writing {
			if err := r.transaction.Write(ctx); err != nil {
				return r.explain(err)
			}
		}
	}
	return nil
}

// revertRepos puts back the refs that a failed writeRepos had moved.
func (a *applier) revertRepos(ctx context.Context) (err error) {
	for _, r := range a.repos {
		if r.writing {
			err = errors.Join(err, r.explain(r.transaction.Revert(ctx)))
		}
	}
	return err
}

func (a *applier) releaseRepos() {
	for _, r := range a.repos {
		r.release()
	}
}

// leavesObject reports whether to skip a change to a git object, as earlier
// releases stored them. An object is never replaced, and is removed only with its
// whole database. The changes to the directories above c are in open.
func (a *applier) leavesObject(ctx context.Context, c workspace.Change, open []workspace.Change) bool {
	objects := objectFolder(c.Path)
	if objects == "" || !a.gate.mountOf(objects).onDisk() || slices.ContainsFunc(open, func(above workspace.Change) bool { return above.Path == objects }) {
		return false
	}
	it, _ := a.lstat(ctx, c.Path) // if this fails, so does the change
	return c.After == nil || it.exists
}

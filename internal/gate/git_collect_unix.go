//go:build unix

package gate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/gate/gitrepo"
	"github.com/paddock/paddock/policy"
)

const ruleUnlisted = "built-in default (git's index has changed for a file that the command could not see)"

// A GitCollector stages what commands did to git repositories, as one update for each.
type GitCollector struct {
	repos    *Repositories
	view     *View
	mirrorOf func(mount string) string
	busy     bool

	mirrors map[*mount]*os.Root
	edits   map[string]*repoEdits // by git folder; nil for a folder that is not a repository's
	// waiting holds the folders and working trees of the repositories in which a job's git is at work.
	waiting []string
	scratch map[string]bool
}

// repoEdits holds what commands did in one git folder.
type repoEdits struct {
	*repository
	removed bool              // the whole folder is gone
	written map[string][]byte // by path in the folder; nil if the file was removed
	objects []string          // to be added even if nothing refers to them
	// placed holds the worktrees that were added or moved.
	placed []string
}

// Collect starts to collect into v the changes since the last Refresh. The function
// mirrorOf returns the host directory of a mount's mirror, and busy says that a
// job may still be writing there. The caller must close the collector.
func (rs *Repositories) Collect(v *View, mirrorOf func(mount string) string, busy bool) *GitCollector {
	c := &GitCollector{repos: rs, view: v, mirrorOf: mirrorOf, busy: busy, mirrors: map[*mount]*os.Root{}, edits: map[string]*repoEdits{}, scratch: map[string]bool{}}
	for _, r := range rs.byDir {
		for worktree := range r.tops {
			locked := func(name string) bool { return c.stat(join(r.dir, worktree+name+".lock")) != nil }
			if busy && slices.ContainsFunc([]string{"index", "HEAD", "packed-refs"}, locked) {
				c.waiting = append(c.waiting, r.dir, cmp.Or(r.tops[worktree], r.dir))
			}
		}
	}
	return c
}

// Close releases the mirrors.
func (c *GitCollector) Close() {
	for _, root := range c.mirrors {
		root.Close()
	}
}

// inMirror returns the mirror that holds a path, and the path's name in it.
func (c *GitCollector) inMirror(name string) (root *os.Root, rel string, err error) {
	m := c.view.w.gate.mountOf(name)
	if root = c.mirrors[m]; root == nil {
		if root, err = os.OpenRoot(c.mirrorOf(m.Path)); err != nil {
			return nil, "", err
		}
		c.mirrors[m] = root
	}
	return root, m.rel(name), nil
}

// stat describes what the mirror has at a path. It returns nil if there is nothing.
func (c *GitCollector) stat(name string) fs.FileInfo {
	root, rel, err := c.inMirror(name)
	if err != nil {
		return nil
	}
	info, _ := root.Lstat(rel)
	return info
}

func (c *GitCollector) hasDir(name string) bool {
	info := c.stat(name)
	return info != nil && info.IsDir()
}

// Folder returns the innermost git folder that is a path or holds it, or "" if there is none.
func (c *GitCollector) Folder(name string) (folder string) {
	m := c.view.w.gate.mountOf(name)
	if !m.onDisk() || !strings.Contains(name, "/.git") && c.repos.byDir[m.Path] == nil {
		return ""
	}
	var outer []string
	for end := len(m.Path); end <= len(name); end++ {
		if end < len(name) && name[end] != '/' && end > 1 {
			continue
		}
		dir := name[:end]
		e, known := c.edits[dir]
		if !known {
			if r := c.repos.byDir[dir]; r != nil {
				e = &repoEdits{repository: r, removed: !c.hasDir(dir), written: map[string][]byte{}}
			} else if mayBeRepository(dir, "", outer) && c.stat(join(dir, "HEAD")) != nil && c.hasDir(join(dir, "objects")) {
				e = &repoEdits{repository: &repository{dir: dir}, written: map[string][]byte{}}
			}
			c.edits[dir] = e
		}
		if e != nil {
			outer, folder = append(outer, dir), dir
		}
	}
	return folder
}

// Waits reports whether a change must be left for later, since it may be half of a job's git operation.
func (c *GitCollector) Waits(name string) bool {
	return slices.ContainsFunc(c.waiting, func(dir string) bool { return within(name, dir) })
}

// InScratch records that a change stays in scratch space, so it must not be part of a git operation.
func (c *GitCollector) InScratch(name string) { c.scratch[name] = true }

// Take handles a change in a git folder that Folder returned. It returns false if
// the change is to a plain file, which the caller should stage like any other.
func (c *GitCollector) Take(ctx context.Context, folder string, change mirror.Change) (_ mirror.Disposition, taken bool, err error) {
	e, rel := c.edits[folder], after(change.Path, folder)
	kind := gitrepo.Classify(rel)
	switch {
	case e.removed && rel == "":
		return mirror.Staged, true, c.view.StageRemove(ctx, folder) // with all that the mirror never held
	case e.removed:
		return mirror.Drop, true, nil
	case rel == gitrepo.Alternates:
		return mirror.Drop, true, e.checkAlternates(change)
	case kind == gitrepo.Plain && (rel == "" || change.Removed || !change.Mode.IsDir()):
		if worktree, own := gitrepo.CutWorktree(rel); worktree != "" && own == "gitdir" && !change.Removed {
			e.placed = append(e.placed, worktree)
		}
		return mirror.Drop, false, nil
	case kind == gitrepo.Object && !change.Removed && change.Mode.IsRegular():
		if c.busy {
			c.repos.kept[change.Path] = true
		} else if !c.repos.kept[change.Path] {
			e.objects = append(e.objects, rel)
		}
	case !kind.InSnapshot() || change.Mode.IsDir():
	case change.Removed:
		e.written[rel] = nil
	case !change.Mode.IsRegular():
		return mirror.Drop, true, fmt.Errorf("the command made %s something other than a file, which git does not do", change.Path)
	default:
		var content io.Reader
		if content, err = change.Open(); err == nil {
			e.written[rel], err = readGitFile(change.Path, content)
		}
	}
	switch {
	case change.Mode.IsDir():
	case kind == gitrepo.Ref || kind == gitrepo.IndexFile || kind == gitrepo.State:
		return mirror.Staged, true, err // so that the mirror notices if a job worked from an older value
	case c.busy && !change.Removed && (kind == gitrepo.Lock || kind == gitrepo.Object && !c.imported(ctx, change.Path)):
		return mirror.Later, true, err // the job may still need it
	}
	return mirror.Drop, true, err
}

func (c *GitCollector) imported(ctx context.Context, name string) bool {
	it, _ := c.view.w.lstat(ctx, name) // on an error the object only stays in the mirror for longer
	return it.exists
}

// checkAlternates refuses a repository that would borrow objects, since it would be broken on the host.
func (e *repoEdits) checkAlternates(change mirror.Change) error {
	if change.Removed || change.Size == 0 {
		return nil
	}
	content, err := change.Open()
	if err != nil {
		return err
	}
	if data, err := readGitFile(change.Path, content); err != nil || bytes.Equal(data, e.shown[change.Path]) {
		return err
	}
	return fmt.Errorf("%s would borrow its objects from another repository, as it does after a move, a copy or a local clone in the sandbox: "+
		"use `git clone --no-local` or `git worktree add`, or ask the user to move it", e.dir)
}

// Finish stages an update for each repository that commands changed. The view must
// hold their other changes by now. Finish returns the git folders whose update the
// rules deny, in which case [View.Finalize] refuses the whole call.
func (c *GitCollector) Finish(ctx context.Context) (denied []string, err error) {
	if !c.busy {
		clear(c.repos.kept)
	}
	for _, dir := range slices.Sorted(maps.Keys(c.edits)) {
		e := c.edits[dir]
		if e == nil {
			continue
		} else if err := c.checkPlaced(ctx, e); err != nil {
			return nil, err
		} else if len(e.written) == 0 && len(e.objects) == 0 {
			continue
		}
		r, err := c.update(ctx, e)
		if err != nil {
			return nil, fmt.Errorf("the changes to the git repository %s cannot be applied: %w", dir, err)
		} else if r == nil {
			continue
		}
		if c.view.judgeGitFolder(r.repoChange).Mode == policy.Deny && !c.view.InPlanMode() { // no rule is at fault then
			denied = append(denied, dir)
		}
		c.view.writing.Lock()
		c.view.repos = append(c.view.repos, *r)
		c.view.writing.Unlock()
	}
	return denied, nil
}

// checkPlaced refuses a worktree whose files would not reach the host, where its entry would then be broken.
func (c *GitCollector) checkPlaced(ctx context.Context, e *repoEdits) error {
	for _, worktree := range e.placed {
		if host := c.hostTop(ctx, e, worktree); host != "" && c.view.w.gate.fromHost(host) == "" {
			return fmt.Errorf("the git worktree %q would be outside the folders that are mounted from disk: "+
				"add it inside the project, as in `git worktree add .worktrees/NAME`", host)
		}
	}
	return nil
}

// hostTop returns where git on the host would look for a linked worktree's files, or "" if nothing says.
func (c *GitCollector) hostTop(ctx context.Context, e *repoEdits, worktree string) string {
	pointer := strings.TrimSpace(c.text(ctx, join(e.dir, worktree+"gitdir")))
	if pointer == "" {
		return ""
	} else if !path.IsAbs(pointer) {
		pointer = path.Join(c.view.w.gate.hostPath(e.dir), worktree, pointer)
	}
	return path.Dir(pointer)
}

// update returns what commands did to a repository, or nil if that comes to nothing.
func (c *GitCollector) update(ctx context.Context, e *repoEdits) (_ *stagedRepo, err error) {
	var own *os.Root
	if e.snapshot == nil {
		e.format, e.unsupported = gitrepo.ParseConfig(c.text(ctx, join(e.dir, "config"))).Format()
	} else if own, err = os.OpenRoot(c.view.w.gate.hostPath(e.dir)); err != nil {
		return nil, errors.Unwrap(err)
	} else {
		defer own.Close()
	}
	if e.unsupported != nil {
		return nil, e.unsupported
	}
	added, rel, err := c.inMirror(e.dir)
	if err == nil {
		added, err = added.OpenRoot(rel)
	}
	if err != nil {
		return nil, err
	}
	defer added.Close()
	store := gitrepo.OpenStore(e.format, own, added)
	defer store.Close()

	r := &stagedRepo{repoChange: repoChange{Dir: e.dir}}
	result, err := c.result(e, r)
	if err != nil {
		return nil, err
	}
	var loose []gitrepo.ID
	for _, name := range e.objects {
		if id, ok := e.format.LooseID(name); ok {
			loose = append(loose, id)
		}
	}
	if r.Update, err = gitrepo.Compare(ctx, store, c.view.w.blobs, e.snapshot, result, loose); r.Update == nil {
		return nil, err
	}
	d := &describer{View: c.view, ctx: ctx, store: store, format: e.format, tops: c.tops(ctx, e, result)}
	if err := c.checkScratch(r.Update, d.tops, e.snapshot, result); err != nil {
		return nil, err
	}
	if err := d.describe(&r.repoChange, e.snapshot, result); err != nil {
		return nil, err
	}
	programs, err := d.judgePrograms(r.Update, e.snapshot, result)
	r.verdict = stricter(r.verdict, programs)
	d.findCommitted(&r.repoChange, e.snapshot)
	return r, err
}

// checkScratch refuses an update that comes with a change to a tracked file in
// scratch space. That change would be lost, and after a stash is popped it is the only copy.
func (c *GitCollector) checkScratch(u *gitrepo.Update, tops map[string]string, snapshots ...gitrepo.Snapshot) error {
	for worktree, top := range tops {
		for _, snapshot := range snapshots {
			if len(c.scratch) == 0 || top == "" {
				continue
			}
			index, err := gitrepo.ParseIndex(snapshot[worktree+"index"], u.Format)
			if err != nil {
				return err
			}
			for _, e := range index.Entries {
				if name := join(top, e.Name); c.scratch[name] {
					return fmt.Errorf("git tracks %s, whose changes stay in scratch space: the operator can take it out of sandbox.scratch", name)
				}
			}
		}
	}
	return nil
}

// text returns a small file as the view has it, or "" if there is none.
func (c *GitCollector) text(ctx context.Context, name string) (text string) {
	if it, _ := c.view.lstat(ctx, name); it.exists && it.Mode.IsRegular() {
		text, _ = c.view.w.readAll(ctx, name, it, 1<<20)
	}
	return text
}

// tops returns where the files of each worktree are, including those that the commands added.
func (c *GitCollector) tops(ctx context.Context, e *repoEdits, result gitrepo.Snapshot) map[string]string {
	tops := map[string]string{}
	for _, worktree := range result.Worktrees() {
		top, known := e.tops[worktree]
		if !known && worktree != "" {
			top = c.view.w.gate.fromHost(c.hostTop(ctx, e, worktree))
		} else if !known && path.Base(e.dir) == ".git" {
			top = parent(e.dir)
		}
		tops[worktree] = top
	}
	return tops
}

// result returns the snapshot that the commands left, without the marks on hidden files.
func (c *GitCollector) result(e *repoEdits, r *stagedRepo) (gitrepo.Snapshot, error) {
	result := gitrepo.Snapshot{}
	maps.Copy(result, e.snapshot)
	for name, data := range e.written {
		if result[name] = data; data == nil {
			delete(result, name)
		}
		if gitrepo.Classify(name) != gitrepo.IndexFile {
			continue
		}
		index, err := gitrepo.ParseIndex(data, e.format)
		if err != nil {
			return nil, err
		}
		var marked map[string]gitrepo.TreeEntry
		if shown := e.files[name]; shown != nil {
			marked = shown.marked
		}
		changed := maps.Clone(marked)
		for i := range index.Entries {
			if entry := &index.Entries[i]; marked[entry.Name].ID != "" {
				if entry.SetSkipped(false); entry.TreeEntry == marked[entry.Name] {
					delete(changed, entry.Name)
				}
			}
		}
		if len(changed) > 0 {
			r.verdict = needsApproval(join(e.dir, name), ruleUnlisted)
		}
		if info := c.stat(join(e.dir, name)); info != nil && data != nil {
			index.Distrust(info.ModTime())
			result[name] = index.Encode()
		}
	}
	result.Unpack()
	return result, nil
}

package gate

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate/gitrepo"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// maxShownBlob is the size of the largest file that is copied out of git to be shown.
const maxShownBlob = 16 << 20

const (
	// maxGitText limits a commit's subject and its author, in bytes.
	maxGitText = 200
	// maxGitShown limits the content that is stored so that one update's diffs can be shown.
	maxGitShown = 32 << 20
)

// A describer says what an update does, in the terms of the person who reviews it.
type describer struct {
	*View
	ctx    context.Context
	store  *gitrepo.Store
	format gitrepo.Format
	// tops holds the path of each worktree's files, if they are in the mounts.
	tops map[string]string

	worktree string // the one whose files are named
	top      string
	working  map[string]gitrepo.ID // the working files that have been hashed
	stored   int64
}

// describe fills in how an update and its inverse are shown. The view must hold all of the call's changes.
func (d *describer) describe(r *repoChange, before, after gitrepo.Snapshot) error {
	d.top, d.working = r.Dir, map[string]gitrepo.ID{}
	for _, worktree := range append(r.Update.Worktrees(), after.Worktrees()...) {
		if top := d.tops[worktree]; top != "" && after[worktree+"HEAD"] != nil {
			d.worktree, d.top = worktree, top
			break
		}
	}
	inverse := r.Update.Invert()
	added, err := d.commits(r.Update, after, before)
	if err != nil {
		return err
	}
	dropped, _ := d.commits(inverse, before, after) // a repository that was broken may still be mended
	r.Shown = workspace.GitChange{Repository: d.top, InProgress: after.InProgress(d.worktree)}
	r.Undone = workspace.GitChange{Repository: d.top, InProgress: before.InProgress(d.worktree)}
	describeUpdate(&r.Shown, r.Update)
	describeUpdate(&r.Undone, inverse)
	r.Shown.Commits, r.Shown.MoreCommits = firstFew(added)
	r.Shown.Dropped, r.Shown.MoreDropped = firstFew(dropped)
	r.Undone.Dropped, r.Undone.MoreDropped = firstFew(added)
	r.Undone.Commits, r.Undone.MoreCommits = firstFew(dropped)
	for i := range r.Undone.Commits {
		r.Undone.Commits[i].Restored = true
	}

	for _, worktree := range r.Update.Worktrees() {
		staged, err := d.store.Staged(after, worktree)
		if err != nil {
			return err
		}
		files, more, err := d.files(cmp.Or(d.tops[worktree], d.top), lastSides(staged))
		if err != nil {
			return err
		}
		r.Shown.Staged, r.Shown.MoreStaged = joinFew(r.Shown.Staged, files, r.Shown.MoreStaged+more)
	}
	for i := range r.Shown.Commits {
		shown := &r.Shown.Commits[i]
		c, err := d.store.Commit(gitrepo.ID(shown.Hash))
		if err != nil {
			return err
		}
		changed, err := d.store.Changed(c)
		if err == nil {
			shown.Files, shown.MoreFiles, err = d.files(d.top, changed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lastSides keeps one difference for each file that is in conflict.
func lastSides(staged []gitrepo.Difference) (last []gitrepo.Difference) {
	for i, diff := range staged {
		if i+1 == len(staged) || staged[i+1].Path != diff.Path {
			last = append(last, diff)
		}
	}
	return last
}

// describeUpdate fills in what follows from an update alone.
func describeUpdate(shown *workspace.GitChange, u *gitrepo.Update) {
	var refs []workspace.GitRef
	for _, e := range u.Refs {
		if e.From != e.To {
			refs = append(refs, workspace.GitRef{Name: e.Name, From: strings.TrimPrefix(e.From, "ref: "), To: strings.TrimPrefix(e.To, "ref: ")})
		}
	}
	shown.Refs, shown.MoreRefs = firstFew(refs)
	shown.Index = slices.ContainsFunc(u.Files, func(e gitrepo.FileEdit) bool { return gitrepo.Classify(e.Name) == gitrepo.IndexFile })
	shown.Objects = u.Objects
}

// judgePrograms asks for approval if an index or a new commit has a hook, or another
// of git's programs, that the working file does not. A checkout on the host would
// write it and then run it. It must follow describe.
func (d *describer) judgePrograms(u *gitrepo.Update, before, after gitrepo.Snapshot) (verdict policy.Verdict, err error) {
	judge := func(top string, differences []gitrepo.Difference) {
		for _, diff := range differences {
			name := path.Join(top, diff.Path)
			if diff.After.ID != "" && d.isGitProgram(name, diff.After.Mode == gitrepo.ModeSymlink) && d.isUnseen(name, diff.After) {
				verdict = needsApproval(name, ruleGitProgram)
			}
		}
	}
	for _, worktree := range u.Worktrees() {
		staged, err := d.store.Staged(after, worktree)
		if err != nil {
			return verdict, err
		}
		judge(cmp.Or(d.tops[worktree], d.top), staged)
	}
	if u.Creates() { // it needs approval anyway
		return verdict, nil
	}
	stashes, _ := u.Stashes()
	// A commit that no ref leads to counts too, since a rebase's plan or an automatic stash may name it.
	commits, err := d.store.Between(slices.Concat(movedTips(u, after), stashes, d.store.Brought()), before.Tips())
	for i := 0; i < len(commits) && err == nil && verdict.Mode == policy.Allow; i++ {
		var changed []gitrepo.Difference
		changed, err = d.store.Changed(commits[i])
		judge(d.top, changed)
	}
	return verdict, err
}

// movedTips returns where the refs that an update moves lead, apart from the stash.
func movedTips(u *gitrepo.Update, result gitrepo.Snapshot) (tips []gitrepo.ID) {
	for _, e := range u.Refs {
		if id := result.Resolve(e.Name); id != "" && e.From != e.To && e.Name != gitrepo.Stash {
			tips = append(tips, id)
		}
	}
	return tips
}

// commits returns the stashes and commits that an update brings into a repository, without their files.
func (d *describer) commits(u *gitrepo.Update, result, start gitrepo.Snapshot) (shown []workspace.GitCommit, err error) {
	stashes, _ := u.Stashes()
	for _, id := range stashes {
		c, err := d.store.Commit(id)
		if err != nil {
			return nil, err
		}
		shown = append(shown, describeCommit(c, true))
	}
	commits, err := d.store.Between(movedTips(u, result), start.Tips())
	for _, c := range commits {
		shown = append(shown, describeCommit(c, false))
	}
	return shown, err
}

func describeCommit(c *gitrepo.Commit, stash bool) workspace.GitCommit {
	clip := func(text string) string {
		if len(text) > maxGitText {
			return strings.ToValidUTF8(text[:maxGitText], "") + "…"
		}
		return strings.ToValidUTF8(text, "?")
	}
	return workspace.GitCommit{Hash: string(c.ID), Subject: clip(c.Subject), Author: clip(c.Author), Stash: stash}
}

// files returns the first few differences, with those that the working files do not show at the front.
func (d *describer) files(top string, differences []gitrepo.Difference) (files []workspace.GitFile, more int, err error) {
	for _, unseen := range []bool{true, false} {
		for _, diff := range differences {
			if len(files) == maxPreview {
				break
			}
			name := path.Join(top, diff.Path)
			if (!diff.Conflicted && d.isUnseen(name, diff.After)) != unseen {
				continue
			}
			file := workspace.GitFile{Change: workspace.Change{Path: strings.ToValidUTF8(name, "?")}, Unseen: unseen, Conflicted: diff.Conflicted}
			if file.Before, err = d.node(name, diff.Before); err != nil {
				return nil, 0, err
			}
			if file.After, err = d.node(name, diff.After); err != nil {
				return nil, 0, err
			}
			files = append(files, file)
		}
	}
	return files, len(differences) - len(files), nil
}

// isUnseen reports whether an entry differs from the working file, as the view has staged it.
func (d *describer) isUnseen(name string, e gitrepo.TreeEntry) bool {
	it, err := d.lstat(d.ctx, name)
	switch {
	case err != nil || e.Mode == gitrepo.ModeSubmodule:
		return true
	case !it.exists || it.isDir() || it.special():
		return e.ID != ""
	case it.isLink() != (e.Mode == gitrepo.ModeSymlink) || !it.isLink() && uint32(it.Mode)&0o100 != e.Mode&0o100:
		return true
	}
	id, hashed := d.working[name]
	if !hashed {
		content, err := d.w.content(d.ctx, name, it)
		if err != nil {
			return true
		}
		defer content.Close()
		id, _ = d.format.BlobID(content, it.Size) // a file that was read in part gets another hash
		d.working[name] = id
	}
	return id != e.ID
}

// node stores an entry's content, so that its diff can be shown. The node has no
// hash if the content is too large, or the path may not be read.
func (d *describer) node(name string, e gitrepo.TreeEntry) (n *node, err error) {
	if e.ID == "" {
		return nil, nil
	}
	n = &node{Kind: fileKind, Mode: filePerm}
	if e.Mode == gitrepo.ModeSymlink {
		n.Kind, n.Mode = symlinkKind, fs.ModePerm
	} else if e.Mode&0o100 != 0 {
		n.Mode |= 0o111
	}
	it, _ := d.lstat(d.ctx, name) // a path that cannot be examined is judged by its name
	if d.stored > maxGitShown || !d.readable(resolvedPath{item: it, requested: name, path: name}) {
		return n, nil
	}
	content, unavailable := []byte("Subproject commit "+e.ID+"\n"), error(nil)
	if e.Mode != gitrepo.ModeSubmodule {
		content, unavailable = d.store.Blob(e.ID, maxShownBlob)
	}
	if unavailable == nil {
		n.Hash, n.Size, err = d.w.store(d.ctx, bytes.NewReader(content))
		d.stored += n.Size
	}
	return n, err
}

// followedBy returns the description of two updates in a row, apart from what describeUpdate fills in.
func followedBy(first, second workspace.GitChange) workspace.GitChange {
	except := func(commits, others []workspace.GitCommit) []workspace.GitCommit {
		return slices.DeleteFunc(slices.Clone(commits), func(c workspace.GitCommit) bool {
			return slices.ContainsFunc(others, func(other workspace.GitCommit) bool { return other.Hash == c.Hash })
		})
	}
	net := second
	net.Commits, net.MoreCommits = joinFew(except(second.Commits, first.Dropped), except(first.Commits, second.Dropped), first.MoreCommits+second.MoreCommits)
	net.Dropped, net.MoreDropped = joinFew(except(first.Dropped, second.Commits), except(second.Dropped, first.Commits), first.MoreDropped+second.MoreDropped)
	if !second.Index && second.Staged == nil && second.Commits == nil {
		net.Staged, net.MoreStaged = first.Staged, first.MoreStaged
	}
	return net
}

// firstFew returns a copy of the start of a list, and the length of the rest.
func firstFew[T any](all []T) (few []T, more int) {
	few = append(few, all[:min(len(all), maxPreview)]...)
	return few, len(all) - len(few)
}

func joinFew[T any](a, b []T, omitted int) (few []T, more int) {
	few, more = firstFew(slices.Concat(a, b))
	return few, more + omitted
}

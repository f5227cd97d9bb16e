package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/gitpatch"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

const (
	// maxPatchedFile limits each version of a file in a patch, since both are held in memory.
	maxPatchedFile = 100 << 20
	maxNamed       = 20 // paths in a note about what a patch leaves out
)

func newDiffCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "diff ID", Short: "Print a thread's changes as a git patch, or summarise them",
		Long: `Print a git patch of the changes that wait for approval or, if none do, of all that
the thread changed. Paths are relative to the disk mount that commands start in.`,
		Args: exactArgs(1), ValidArgsFunction: a.completeThreads,
	}
	format := cmd.Flags().String("format", "patch", "write a patch, or a summary in markdown")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := oneOf("--format", *format, "patch", "markdown"); err != nil {
			return err
		}
		return a.diff(cmd.Context(), args[0], *format == "markdown")
	}
	return cmd
}

// A threadDiff is a thread's changes, divided into what a patch holds and what it cannot.
type threadDiff struct {
	thread *paddock.Thread
	files  *paddock.Workspace
	root   string // the mount that the patch is for, or "" if there is none
	held   bool

	patch []gitpatch.File
	git   []workspace.GitChange
	// outside holds the changed paths that do not belong in the patch, and withheld
	// describes the changes that do belong but cannot be printed.
	outside, withheld []string
}

func (a *app) diff(ctx context.Context, id string, markdown bool) error {
	agent, err := a.openOffline(ctx)
	if err != nil {
		return err
	}
	d := new(threadDiff)
	if d.thread, err = a.threadToShow(ctx, agent, id); err != nil {
		return err
	}
	if d.files, err = agent.Workspace(ctx, id, ""); err != nil {
		return err
	}
	defer d.files.Close()
	d.files.ShowTo(osUser(), policy.Groups{})
	changes, err := d.changes(ctx)
	if err == nil {
		err = d.divide(ctx, changes, agent.Info().Mounts, a.workdir(agent))
	}
	if err != nil {
		return err
	}
	if markdown {
		return d.writeMarkdown(ctx, a.stdout, agent.Store())
	}
	if err := d.writePatch(ctx, a.stdout, handle.DB(agent.Store())); err != nil {
		return err
	}
	for _, note := range d.notes(ctx) {
		a.warn(note)
	}
	if len(d.withheld) > 0 {
		return fmt.Errorf("the patch is incomplete without %s", someOf(d.withheld))
	}
	return nil
}

// workdir returns where the agent's commands start, or would if it had a sandbox.
func (a *app) workdir(agent *paddock.Agent) string {
	if sandbox := a.file.Sandbox(""); sandbox != nil && sandbox.Workdir != "" {
		return path.Clean("/" + sandbox.Workdir)
	}
	var mounts []gate.MountInfo
	for _, m := range agent.Info().Mounts {
		mounts = append(mounts, gate.MountInfo{Path: m.Path, HostDir: m.HostDir, ReadOnly: m.ReadOnly})
	}
	return shell.DefaultWorkdir(mounts)
}

// mountOf returns the innermost mount that holds a path.
func mountOf(mounts []paddock.MountInfo, name string) (found paddock.MountInfo) {
	for _, m := range mounts {
		if len(m.Path) > len(found.Path) && strings.HasPrefix(name+"/", strings.TrimSuffix(m.Path, "/")+"/") {
			found = m
		}
	}
	return found
}

// changes returns the held changes or, if there are none, the applied ones, sorted by path.
func (d *threadDiff) changes(ctx context.Context) ([]workspace.Change, error) {
	var sets []string
	for _, action := range cmp.Or(d.thread.Interrupt, new(paddock.Interrupt)).Actions {
		if action.Changes != nil && !action.Changes.Empty() && !slices.Contains(sets, action.Changes.ID) {
			sets = append(sets, action.Changes.ID)
		}
	}
	if d.held = len(sets) > 0; !d.held {
		sets = []string{""}
	}
	byPath := map[string]workspace.Change{}
	for _, id := range sets {
		set, err := d.files.ChangeSet(ctx, id)
		if err != nil {
			return nil, err
		}
		d.git = append(d.git, set.Git...)
		for c, err := range d.files.Changes(ctx, id) {
			if err != nil {
				return nil, err
			}
			if earlier, ok := byPath[c.Path]; ok && hashOf(earlier.After) != hashOf(c.After) {
				if hashOf(earlier.After) != hashOf(c.Before) {
					return nil, fmt.Errorf("two calls that wait for approval each change %s from the same version, so no one patch holds both: answer them with paddock resume, and try again", c.Path)
				}
				c.Before = earlier.Before
			}
			byPath[c.Path] = c
		}
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b workspace.Change) int { return strings.Compare(a.Path, b.Path) }), nil
}

// hashOf returns the hash of a file or a link, and "" for a folder or nothing.
func hashOf(node *workspace.Node) string { return cmp.Or(node, new(workspace.Node)).Hash }

func (d *threadDiff) divide(ctx context.Context, changes []workspace.Change, mounts []paddock.MountInfo, workdir string) error {
	if m := mountOf(mounts, workdir); m.HostDir != "" {
		d.root = m.Path
	}
	var inside []workspace.Change
	for _, c := range changes {
		if hashOf(c.Before)+hashOf(c.After) == "" {
			continue
		}
		relative := strings.TrimPrefix(strings.TrimPrefix(c.Path, d.root), "/")
		if d.root == "" || mountOf(mounts, c.Path).Path != d.root || strings.Contains("/"+strings.ToLower(relative)+"/", "/.git/") {
			d.outside = append(d.outside, c.Path)
			continue
		}
		switch why, err := d.whyWithheld(ctx, c); {
		case err != nil:
			return err
		case why != "":
			d.withheld = append(d.withheld, fmt.Sprintf("%s (%s)", c.Path, why))
		default:
			c.Path = relative
			inside = append(inside, c)
		}
	}
	d.patch = gitpatch.Files(inside)
	return nil
}

// whyWithheld says why a change cannot be printed, or returns "".
func (d *threadDiff) whyWithheld(ctx context.Context, c workspace.Change) (string, error) {
	for _, node := range []*workspace.Node{c.Before, c.After} {
		// The verdict on a link is on where it leads, and a patch holds only its target's name.
		if node == nil || node.Kind != workspace.File {
			continue
		}
		if node.Size > maxPatchedFile {
			return fmt.Sprintf("it is larger than %d MiB", maxPatchedFile>>20), nil
		}
		content, err := d.files.Content(ctx, c.Path, *node)
		if denied, ok := errors.AsType[*paddock.DeniedError](err); ok {
			return "reading it is denied by " + denied.Verdict.Rule, nil
		} else if err != nil {
			return "", err
		}
		sum := sha256.New()
		_, err = io.Copy(sum, content)
		if err := errors.Join(err, content.Close()); err != nil {
			return "", err
		}
		// The content has masks, which a patch would write in place of the values.
		if hex.EncodeToString(sum.Sum(nil)) != node.Hash {
			return "it holds a secret value", nil
		}
	}
	return "", nil
}

func (d *threadDiff) writePatch(ctx context.Context, w io.Writer, contents storage.Contents) error {
	read := func(v gitpatch.Version) ([]byte, error) {
		content, err := contents.OpenBlob(ctx, v.Hash) // divide has applied the rules
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(content)
		return data, errors.Join(err, content.Close())
	}
	out, onTerminal := bufio.NewWriter(w), term.IsTerminal(w)
	for _, file := range d.patch {
		part, err := file.Format(read)
		if onTerminal {
			part = []byte(term.Escape(string(part)))
		}
		if err == nil {
			_, err = out.Write(part)
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

// notes says what the patch leaves out by design.
func (d *threadDiff) notes(ctx context.Context) (notes []string) {
	switch {
	case len(d.outside) > 0 && d.root == "":
		notes = append(notes, "commands do not start on a disk mount, so the patch leaves out "+someOf(d.outside))
	case len(d.outside) > 0:
		notes = append(notes, fmt.Sprintf("the patch holds only the working files of %s, and leaves out %s", d.root, someOf(d.outside)))
	}
	for _, repo := range d.git {
		notes = append(notes, fmt.Sprintf("the patch holds working files, and not what the thread did to the commits, refs and index of %s (%s)",
			repo.Repository, term.Plural(len(repo.Commits)+repo.MoreCommits, "new commit")))
	}
	if d.held {
		if applied, err := d.files.ChangeSet(ctx, ""); err == nil && applied.Len() > 0 {
			notes = append(notes, "the patch holds only what waits for approval, and applies on top of the thread's earlier changes")
		}
	}
	return notes
}

func someOf(items []string) string {
	if len(items) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed], ", "), len(items)-maxNamed)
	}
	return strings.Join(items, ", ")
}

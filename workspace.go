package paddock

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"time"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// A Workspace gives a person read access to a thread's files, under the same
// rules as the agent. It shows state mounts as they were when it was opened. A
// Workspace is safe for concurrent use, including during a run. Contents and
// diffs have their secrets masked: see [Config.Secrets].
type Workspace struct {
	files            *gate.Workspace
	blobs            storage.Blobs
	applied, pending []workspace.ChangeSet
	steps            []thread.Step
	// interrupt is nil unless the thread is paused. approver is set by [Workspace.ShowTo].
	interrupt *engine.Interrupt
	approver  bool
}

// A DirEntry is a file, folder or link. [Workspace.Explain] gives the verdicts on it.
type DirEntry struct {
	Name     string         `json:"name"`
	Path     string         `json:"path"`
	Kind     workspace.Kind `json:"kind"`
	Size     int64          `json:"size"`
	Modified time.Time      `json:"modified_at,omitzero"`
}

// Workspace opens a thread's files as the thread's owner sees them. If the
// thread does not exist, Workspace opens the files that a new thread of user
// would have. The caller must close the Workspace.
func (a *Agent) Workspace(ctx context.Context, threadID, user string) (*Workspace, error) {
	w := &Workspace{blobs: a.engine.ThreadBlobs(threadID)}
	err := a.engine.ReadThread(ctx, threadID, func(row storage.Thread, history *thread.History) (err error) {
		state := history.Head()
		w.interrupt, w.steps = engine.PendingInterrupt(state), state.Timeline()
		w.applied = convert(state.Writes, func(write thread.Write) workspace.ChangeSet { return write.Set })
		for _, conversation := range state.Conversations() {
			for _, ask := range conversation.Undecided() {
				if ask.Set != nil {
					w.pending = append(w.pending, *ask.Set)
				}
			}
		}
		w.files, err = a.engine.OpenFiles(ctx, row, state, w.blobs)
		return err
	})
	if errors.Is(err, ErrNotFound) {
		w.files, err = a.engine.OpenFiles(ctx, storage.Thread{ID: threadID, Owner: user}, new(thread.State), w.blobs)
	}
	if err != nil {
		return nil, err
	}
	w.files.View(gate.DenyInterrupts).FindSecrets()
	return w, nil
}

// Close releases the workspace's mounts.
func (w *Workspace) Close() error { return w.files.Close() }

// MaskJSON returns a JSON text with its secret values masked, or an empty object if
// masking would leave it invalid. It may be called after Close.
func (w *Workspace) MaskJSON(data []byte) []byte { return w.files.Masker().JSON(data) }

// Explain returns the verdict on one operation, with the rule that decides it.
func (w *Workspace) Explain(ctx context.Context, op policy.Op, path string) (policy.Verdict, error) {
	return w.files.Judge(ctx, op, path)
}

// Quorums returns the approvals that the rules require for one operation on a path.
func (w *Workspace) Quorums(ctx context.Context, op policy.Op, path string) ([]Quorum, error) {
	required, err := w.files.PathRequirements(ctx, op, path)
	return convert(required, func(r gate.Requirement) Quorum {
		return Quorum{Rule: r.Rule, Users: slices.Clone(r.Users), Groups: slices.Clone(r.Groups), Count: r.Count}
	}), err
}

// CheckDirect returns a [*DeniedError] if a person may not read or write a path
// themselves, because a rule denies that or names approvers for it.
func (w *Workspace) CheckDirect(ctx context.Context, op policy.Op, path string) error {
	return checkDirect(ctx, w.files, op, path, nil)
}

// ShowTo says who will see the workspace's diffs. A file whose reads need approvers
// is shown only to an approver of the thread's interrupt, and only if that
// interrupt waits for the file's approvers too. Call it before any other method.
func (w *Workspace) ShowTo(user string, groups policy.Groups) {
	in := w.interrupt
	w.approver = in != nil && in.Names(user, groups) && !slices.Contains(in.Requesters, user)
}

// mayShow returns an error unless stored versions of a file may be shown.
func (w *Workspace) mayShow(ctx context.Context, path string) error {
	if !w.approver {
		return mayRead(ctx, w.files, path)
	}
	return checkDirect(ctx, w.files, policy.Read, path, w.interrupt.Asks[0].Quorums)
}

// List returns the entries of a folder that the rules do not hide, sorted by
// name.
func (w *Workspace) List(ctx context.Context, dir string) ([]DirEntry, error) {
	dir, err := gate.Clean(ctx, dir)
	if err != nil {
		return nil, err
	}
	infos, err := w.files.View(gate.RecordInterrupts).ReadDir(ctx, dir)
	if err != nil {
		return nil, publicError(err)
	}
	entries := make([]DirEntry, len(infos))
	for i, info := range infos {
		entries[i] = dirEntry(path.Join(dir, info.Name), info)
	}
	return entries, ctx.Err()
}

// Stat describes the file or folder at path, following links.
func (w *Workspace) Stat(ctx context.Context, path string) (DirEntry, error) {
	path, err := gate.Clean(ctx, path)
	if err != nil {
		return DirEntry{}, err
	}
	info, err := w.files.View(gate.RecordInterrupts).Stat(ctx, path)
	if err != nil {
		return DirEntry{}, publicError(err)
	}
	return dirEntry(path, info), nil
}

func dirEntry(at string, info backend.Info) DirEntry {
	entry := DirEntry{Name: path.Base(at), Path: at, Kind: workspace.File, Size: info.Size, Modified: info.ModTime}
	switch {
	case info.Mode.IsDir():
		entry.Kind, entry.Size = workspace.Dir, 0
	case info.Mode&fs.ModeSymlink != 0:
		entry.Kind = workspace.Symlink
	}
	return entry
}

// Open returns a file's current content. The caller must close it.
func (w *Workspace) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	if required, err := w.files.PathRequirements(ctx, policy.Read, path); len(required) > 0 {
		return nil, publicError(required[0].Refusal())
	} else if err != nil {
		return nil, err
	}
	content, err := w.files.View(gate.RecordInterrupts).Open(ctx, path)
	if err != nil {
		return nil, publicError(err)
	}
	return w.files.Masker().Reader(content), nil
}

// Content returns the version of a file that node identifies, if the rules
// allow reading path. Content does not check that node belongs to path, so the
// caller must pass a node that the agent returned for path, never one from a
// client.
func (w *Workspace) Content(ctx context.Context, path string, node workspace.Node) (io.ReadCloser, error) {
	if err := w.mayShow(ctx, path); err != nil {
		return nil, err
	}
	return w.masked().Open(ctx, node.Hash)
}

func (w *Workspace) masked() storage.Blobs { return gate.MaskedBlobs(w.blobs, w.files.Masker()) }

// Changes yields the changes in one of the thread's pending or applied change
// sets, in path order. If setID is empty, Changes yields the net effect of all
// of the thread's writes.
func (w *Workspace) Changes(ctx context.Context, setID string) iter.Seq2[workspace.Change, error] {
	set, err := w.ChangeSet(ctx, setID)
	if err != nil {
		return func(yield func(workspace.Change, error) bool) { yield(workspace.Change{}, err) }
	}
	return gate.Changes(ctx, w.blobs, set)
}

// ChangeSet returns the summary of the set that [Workspace.Changes] lists, which
// includes what it does to git repositories.
func (w *Workspace) ChangeSet(ctx context.Context, setID string) (workspace.ChangeSet, error) {
	if setID == "" {
		return gate.Compose(ctx, w.blobs, w.applied)
	}
	if at := slices.IndexFunc(w.steps, func(step thread.Step) bool { return step.ID == setID }); at >= 0 {
		return gate.Compose(ctx, w.blobs, w.steps[at].Sets)
	}
	for _, set := range slices.Concat(w.pending, w.applied) {
		if set.ID == setID {
			return set, nil
		}
	}
	return workspace.ChangeSet{}, engine.Errorf(ErrNotFound, "the thread has no change set %q", setID)
}

// Diff formats a change, from [Workspace.Changes] or from a change set's
// preview, as a unified diff. It returns a one-line description instead if a
// diff would not be useful, or if the rules deny reading the file.
func (w *Workspace) Diff(ctx context.Context, change workspace.Change) (string, error) {
	if err := w.mayShow(ctx, change.Path); change.Before != nil && err != nil {
		if denied, ok := errors.AsType[*DeniedError](err); ok {
			return "The diff is withheld: reading this file is denied by " + denied.Verdict.Rule + ".\n", nil
		}
		return "", err
	}
	return gate.Diff(ctx, w.masked(), change)
}

func mayRead(ctx context.Context, files *gate.Workspace, path string) error {
	return checkDirect(ctx, files, policy.Read, path, nil)
}

// checkDirect is [Workspace.CheckDirect] for a person whom the waived quorums do not bind.
func checkDirect(ctx context.Context, files *gate.Workspace, op policy.Op, path string, waived []rules.Quorum) error {
	verdict, err := files.Judge(ctx, op, path)
	switch {
	case err != nil || verdict.Mode == policy.Allow:
		return err
	case verdict.Mode == policy.Deny:
		return &DeniedError{Verdict: verdict}
	}
	required, err := files.PathRequirements(ctx, op, path)
	for _, r := range required {
		if !slices.ContainsFunc(waived, r.Same) {
			return publicError(r.Refusal())
		}
	}
	return err
}

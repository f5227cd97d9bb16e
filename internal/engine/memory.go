package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// A memory file's versions are numbered and stored while its mount is locked: by
// the journal for Paddock's own writes, and by noteOutsideEdit for all others.

// latestVersion returns a file's newest version, which is zero if it has none.
func (a *Agent) latestVersion(ctx context.Context, key string) (storage.MemoryVersion, error) {
	versions, err := a.db.MemoryVersions(ctx, key, 0, 1)
	if len(versions) == 0 {
		return storage.MemoryVersion{File: key}, err
	}
	return versions[0], err
}

// versionAfter returns the version that follows last, for a file that is now as node describes.
func versionAfter(last storage.MemoryVersion, node *workspace.Node) storage.MemoryVersion {
	next := storage.MemoryVersion{File: last.File, Version: last.Version + 1, Time: storage.Now()}
	if node != nil && node.Kind == workspace.File {
		next.Hash, next.Size = node.Hash, node.Size
	}
	return next
}

// memoryVersions returns the versions that an applied set gives to memory files.
func (j *journal) memoryVersions(ctx context.Context, set workspace.ChangeSet) (versions []storage.MemoryVersion, err error) {
	changes, err := j.session.files.MemoryChanges(ctx, set)
	if err != nil {
		return nil, err
	}
	for key, change := range changes {
		latest, err := j.session.agent.latestVersion(ctx, key)
		if err != nil {
			return nil, err
		}
		found, written := versionAfter(latest, change.Before), versionAfter(latest, change.After)
		if found.Hash == written.Hash {
			continue
		}
		// After a crash, the write itself may already have been noted as an outside edit.
		if noted := j.run == nil && latest.Hash == written.Hash; found.Hash != latest.Hash && !noted {
			versions, written = append(versions, found), versionAfter(found, change.After)
		}
		written.User, written.Thread = cmp.Or(j.record.User, storage.Account()), j.log.Row().ID
		versions = append(versions, written)
	}
	return versions, nil
}

// noteOutsideEdit adds a version without a user if a file is not as its latest version has it.
func (a *Agent) noteOutsideEdit(ctx context.Context, files *gate.Workspace, file gate.MemoryFile) error {
	var content string
	var next storage.MemoryVersion
	differs := func() (bool, error) {
		var node *workspace.Node
		text, exists, err := files.ReadMemory(ctx, file)
		if errors.Is(err, gate.ErrNoHistory) {
			return false, nil
		} else if err != nil {
			return false, err
		} else if exists {
			node = &workspace.Node{Kind: workspace.File, Hash: thread.Hash(text), Size: int64(len(text))}
		}
		latest, err := a.latestVersion(ctx, file.Key)
		content, next = text, versionAfter(latest, node)
		return err == nil && next.Hash != latest.Hash, err
	}
	if changed, err := differs(); !changed {
		return err
	}
	// The difference may be another thread's write, whose version is about to be stored.
	unlock, err := files.LockMemory(ctx, file)
	if err != nil {
		return err
	}
	defer unlock()
	if changed, err := differs(); !changed {
		return err
	}
	return a.db.PutMemoryVersion(ctx, next, strings.NewReader(content))
}

// noteOutsideEdits records the memory that a run is about to be steered by.
func (w *worker) noteOutsideEdits(ctx context.Context) {
	a := w.run.agent
	for _, name := range a.info.Memory {
		file, err := w.files.MemoryFile(ctx, name)
		if err != nil {
			continue // it has no history, or the prompt's loader says why it cannot be read
		}
		if err := a.noteOutsideEdit(ctx, w.files, file); err != nil && ctx.Err() == nil {
			w.warn(fmt.Sprintf("the history of memory file %s could not be updated: %v", name, err))
		}
	}
}

// memoryFile finds a memory file that a user may read themselves, and brings its history up to date.
func (a *Agent) memoryFile(ctx context.Context, path, user string) (gate.MemoryFile, error) {
	files, err := a.OpenFiles(ctx, storage.Thread{Owner: user}, new(thread.State), a.Blobs())
	if err != nil {
		return gate.MemoryFile{}, err
	}
	defer files.Close()
	file, err := files.MemoryFile(ctx, path)
	if errors.Is(err, gate.ErrNoHistory) {
		return file, Errorf(ErrInvalid, "%v", err)
	} else if err != nil {
		return file, err
	}
	if err := refuseRequired(files.PathRequirements(ctx, policy.Read, path)); err != nil {
		return file, err
	}
	return file, a.noteOutsideEdit(ctx, files, file)
}

// MemoryVersions returns a page of a memory file's versions, as [storage.Memory] does.
func (a *Agent) MemoryVersions(ctx context.Context, path, user string, before int64, limit int) ([]storage.MemoryVersion, error) {
	file, err := a.memoryFile(ctx, path, user)
	if err != nil {
		return nil, err
	}
	return a.db.MemoryVersions(ctx, file.Key, before, limit)
}

// RestoreMemory saves an earlier version of a memory file, and reports whether that changed the file.
func (a *Agent) RestoreMemory(ctx context.Context, path, user string, version int64) (changed bool, err error) {
	file, err := a.memoryFile(ctx, path, user)
	if err != nil {
		return false, err
	}
	latest, err := a.latestVersion(ctx, file.Key)
	if err != nil {
		return false, err
	}
	var found []storage.MemoryVersion
	if version >= 1 && version <= latest.Version {
		if found, err = a.db.MemoryVersions(ctx, file.Key, version+1, 1); err != nil {
			return false, err
		}
	}
	if len(found) == 0 {
		return false, Errorf(ErrNotFound, "%s has no version %d: its latest is %d", path, version, latest.Version)
	}
	// A deletion names the file itself, or it would remove a link to the file.
	files := map[string][]byte{file.Path: nil}
	if hash := found[0].Hash; hash != "" {
		content, err := a.db.OpenBlob(ctx, hash)
		if err != nil {
			return false, err
		}
		defer content.Close()
		data, err := io.ReadAll(content)
		if err != nil {
			return false, err
		}
		files = map[string][]byte{path: data}
	}

	// Every write belongs to a thread. This one leaves only its audit records.
	id := "memory-" + newID()
	_, err = a.Update(ctx, Update{Thread: id, User: user, Files: files})
	dropErr := a.DeleteThread(storage.WithCause(context.WithoutCancel(ctx), storage.Unused), id)
	if dropErr != nil && !errors.Is(dropErr, ErrNotFound) {
		LogWarnings(ctx, []string{dropErr.Error()})
	}
	return err == nil && found[0].Hash != latest.Hash, err
}

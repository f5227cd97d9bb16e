package server

import (
	"slices"

	"github.com/paddock/paddock/server/internal/wire"
	"github.com/paddock/paddock/workspace"
)

// gitChanges returns the git operations in the set that a call names. It shows the
// same paths as [Server.eachChange].
func (s *Server) gitChanges(in scope) ([]workspace.GitChange, error) {
	id, err := s.namedSet(in)
	if err != nil {
		return nil, err
	}
	set, err := in.files.ChangeSet(in.ctx, id)
	if err != nil || !isApplied(id) {
		return set.Git, err
	}
	return in.readableGit(set.Git), nil
}

// readableGit returns a copy of changes without the paths that the rules hide.
func (in scope) readableGit(changes []workspace.GitChange) []workspace.GitChange {
	readable := func(files []workspace.GitFile) []workspace.GitFile {
		return slices.DeleteFunc(slices.Clone(files), func(file workspace.GitFile) bool { return !in.mayRead(file.Path) })
	}
	changes = slices.DeleteFunc(slices.Clone(changes), func(change workspace.GitChange) bool { return !in.mayRead(change.Repository) })
	for i := range changes {
		change := &changes[i]
		change.Staged = readable(change.Staged)
		for _, commits := range []*[]workspace.GitCommit{&change.Commits, &change.Dropped} {
			*commits = slices.Clone(*commits)
			for j, commit := range *commits {
				(*commits)[j].Files = readable(commit.Files)
			}
		}
	}
	return changes
}

func (s *Server) listGit(in scope) error {
	changes, err := s.gitChanges(in)
	if err != nil {
		return err
	}
	return in.reply(wire.List(changes))
}

// findInGit returns the change to a path in the commit with the given hash, or in the
// index if commit is "index". It returns the zero change if there is none.
func (s *Server) findInGit(in scope, commit, path string) (workspace.Change, error) {
	changes, err := s.gitChanges(in)
	for _, change := range changes {
		commits := append(slices.Clip(change.Commits), workspace.GitCommit{Hash: "index", Files: change.Staged})
		for _, c := range commits {
			for _, file := range c.Files {
				if c.Hash == commit && file.Path == path {
					return file.Change, nil
				}
			}
		}
	}
	return workspace.Change{}, err
}

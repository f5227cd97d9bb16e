package server

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	threadlog "github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

const changesPerPage = 10_000

// eachChange calls visit for each change in the set that a call names, until visit
// returns false. The set is a pending one or, if unnamed, the thread's net changes.
//
// A pending set is shown in full, since a reviewer must see all that they approve. Applied
// changes are filtered by the current read rules.
func (s *Server) eachChange(in scope, visit func(workspace.Change) bool) error {
	set, err := s.namedSet(in)
	if err != nil {
		return err
	}
	for change, err := range in.files.Changes(in.ctx, set) {
		if err != nil {
			return err
		}
		if isApplied(set) && !in.mayRead(change.Path) {
			continue
		}
		if !visit(change) {
			break
		}
	}
	return in.ctx.Err()
}

// isApplied reports whether a set's id means the thread's net changes or a step of its timeline.
func isApplied(set string) bool { return set == "" || strings.HasPrefix(set, threadlog.StepPrefix) }

// namedSet returns the id of the pending set or the step that a call names, or "" if it names none.
func (s *Server) namedSet(in scope) (string, error) {
	set := in.param("set")
	if in.row.ID == "" {
		return "", noThread("")
	}
	if isApplied(set) {
		return set, nil
	}
	thread, _, err := s.snapshot(in.ctx, in.row, 0)
	if err != nil {
		return "", err
	}
	asksAbout := func(action paddock.Action) bool { return action.Changes != nil && action.Changes.ID == set }
	if thread.Interrupt == nil || !slices.ContainsFunc(thread.Interrupt.Actions, asksAbout) {
		return "", errorOf(http.StatusNotFound, "these changes no longer wait for approval")
	}
	return set, nil
}

func (in scope) mayRead(path string) bool {
	verdict, err := in.files.Explain(in.ctx, policy.Read, path)
	return err == nil && verdict.Mode != policy.Deny
}

// A changeLine is a change as the web UI lists it.
type changeLine struct {
	Path   string         `json:"path"`
	Kind   workspace.Kind `json:"kind"`
	Effect effect         `json:"effect"`
}

type effect string

const (
	effectAdded    effect = "added"
	effectModified effect = "modified"
	effectDeleted  effect = "deleted"
)

// A fileDiff is the unified diff of one file.
type fileDiff struct {
	Diff string `json:"diff"`
}

func (s *Server) listChanges(in scope) error {
	page, err := in.listing()
	if err != nil {
		return err
	}
	var lines []changeLine
	skip, more := page.Offset, false
	err = s.eachChange(in, func(change workspace.Change) bool {
		if more = len(lines) == changesPerPage; skip > 0 {
			skip--
		} else if !more {
			lines = append(lines, changeLine{Path: change.Path, Kind: cmp.Or(change.After, change.Before).Kind, Effect: effectOf(change)})
		}
		return !more
	})
	if err != nil {
		return err
	}
	return replyPart(in.call, lines, more)
}

func effectOf(change workspace.Change) effect {
	switch {
	case change.Before == nil:
		return effectAdded
	case change.After == nil:
		return effectDeleted
	}
	return effectModified
}

func (s *Server) showDiff(in scope) error {
	path, err := in.path()
	if err != nil {
		return err
	}
	var found workspace.Change
	if commit := in.param("commit"); commit != "" {
		found, err = s.findInGit(in, commit, path)
	} else {
		found, err = s.findChange(in, path)
	}
	if from := in.param("from"); err == nil && from != "" && found.Before == nil {
		found.Before, err = s.renamedVersion(in, from)
	}
	if err != nil {
		return err
	}
	if found.Path != path {
		return errorOf(http.StatusNotFound, "there is no change to %s to show", path)
	}
	diff, err := in.files.Diff(in.ctx, found)
	if err != nil {
		return err
	}
	return in.reply(fileDiff{diff})
}

// findChange returns the zero change if the set that a call names leaves path alone.
func (s *Server) findChange(in scope, path string) (found workspace.Change, err error) {
	err = s.eachChange(in, func(change workspace.Change) bool {
		if change.Path == path {
			found = change
		}
		return change.Path != path
	})
	return found, err
}

// renamedVersion returns what a renamed file held at its old path, if that may be read.
func (s *Server) renamedVersion(in scope, from string) (*workspace.Node, error) {
	old, err := s.findChange(in, from)
	if err != nil || old.Before == nil {
		return nil, err
	}
	return old.Before, in.files.CheckDirect(in.ctx, policy.Read, old.Path)
}

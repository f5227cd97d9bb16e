package shell

import (
	"context"
	"fmt"
	"testing"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/workspace"
)

// An outcomeJournal keeps the set that is recorded as applied.
type outcomeJournal struct {
	gatetest.Journal
	made workspace.ChangeSet
}

func (j *outcomeJournal) Applied(_ context.Context, set workspace.ChangeSet, _ []workspace.Change) error {
	j.made = set
	return nil
}

func TestSettlingRecordsOnlyTheRefsThatMoved(t *testing.T) {
	testenv.SkipIfShort(t, "runs git commands")
	for _, c := range []struct {
		name, beforeCrash, want string
		settle                  func(*gate.Workspace, context.Context, workspace.ChangeSet, gate.Journal) (gate.Recovery, error)
	}{
		{"no ref", "true", "[]", (*gate.Workspace).Recover},
		{"one ref", "git branch made", "[refs/heads/made]", (*gate.Workspace).Recover},
		{"abandoned", "git branch made; echo new > n", "[refs/heads/made]", (*gate.Workspace).Abandon},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRepo(t, history, review)
			set := r.hold("git branch made; echo new > n; git add n; git commit -qm agent")
			r.host(c.beforeCrash + "; git commit -q --allow-empty -m user")
			journal := new(outcomeJournal)
			recovery, err := c.settle(r.Workspace.Workspace, t.Context(), set, journal)
			must(t, err)
			var moved []string
			for _, repo := range journal.made.Git {
				for _, ref := range repo.Refs {
					moved = append(moved, ref.Name)
				}
			}
			if fmt.Sprint(moved) != c.want || len(recovery.Left) != 1 {
				t.Errorf("recorded %v as moved, and left %v", moved, recovery.Left)
			}
			must(t, r.apply(r.inverse(journal.made)))
			r.state()
			if got := r.host("git log -1 --format=%s; git branch --list made; git status --short"); got != "user" {
				t.Errorf("after the undo: %s", got)
			}
		})
	}
}

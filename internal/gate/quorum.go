package gate

import (
	"context"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// A verdict names one rule, but a call needs the approvers of every rule that
// applies to any name of any of its files. They are found by judging the call's
// paths again in a workspace that notes each such rule on the way, so that they
// follow from the same links, mounts and layers as the verdicts do.

// A Requirement is a quorum, and the first access that needs it.
type Requirement struct {
	rules.Quorum
	Op   policy.Op
	Path string
}

// Refusal returns the error for a person who makes the access directly.
func (r Requirement) Refusal() *DeniedError {
	return &DeniedError{denial(r.Op, r.Path, r.Rule+", which names approvers: ask the agent to do this, so that they can approve it")}
}

// An access is an operation on a path, as a call named it.
type access struct {
	op   policy.Op
	path string
}

// HasApprovers reports whether any rule of the agent or of a layer has approvers.
func (g *Gate) HasApprovers() bool {
	return g.rules.HasApprovers() || slices.ContainsFunc(g.layers, (*rules.Set).HasApprovers)
}

func (w *Workspace) hasApprovers() bool {
	return slices.ContainsFunc(w.rules, (*rules.Set).HasApprovers)
}

// judgeBy returns one set's verdict on a name.
func (w *Workspace) judgeBy(set *rules.Set, op policy.Op, name string) policy.Verdict {
	verdict := set.Judge(op, name)
	if w.met != nil && verdict.Mode == policy.Interrupt {
		if quorum, ok := set.Quorum(op, name); ok {
			*w.met = append(*w.met, quorum)
		}
	}
	return verdict
}

// rememberAsked keeps an access that needs approval, for [View.Requirements].
func (v *View) rememberAsked(verdict policy.Verdict, path string) {
	if verdict.Mode == policy.Interrupt {
		v.asked.Store(access{verdict.Op, path}, nil)
	}
}

// Requirements returns the quorums that the view's reads need, and those of the set that it staged.
func (v *View) Requirements(ctx context.Context, staged workspace.ChangeSet) ([]Requirement, error) {
	if !v.w.hasApprovers() {
		return nil, nil
	}
	var asked []access
	for key := range v.asked.Range {
		asked = append(asked, key.(access))
	}
	slices.SortFunc(asked, func(a, b access) int { return strings.Compare(a.path, b.path) })
	s := v.w.newQuorumSearch()
	for _, a := range asked {
		if err := s.addAccess(ctx, a); err != nil {
			return nil, err
		}
	}
	err := s.addSet(ctx, staged)
	return s.found, err
}

// SetRequirements returns the quorums that applying a set needs under the rules as they are now.
func (w *Workspace) SetRequirements(ctx context.Context, set workspace.ChangeSet) ([]Requirement, error) {
	return w.View(DenyInterrupts).Requirements(ctx, set)
}

// PathRequirements returns the quorums that one operation on a path needs.
func (w *Workspace) PathRequirements(ctx context.Context, op policy.Op, path string) ([]Requirement, error) {
	name, err := Clean(ctx, path)
	if err != nil || !w.hasApprovers() {
		return nil, err
	}
	s := w.newQuorumSearch()
	err = s.addAccess(ctx, access{op, name})
	return s.found, err
}

// A quorumSearch collects the distinct quorums of some accesses.
type quorumSearch struct {
	view  *View
	met   []rules.Quorum // while judging the current access
	found []Requirement
}

func (w *Workspace) newQuorumSearch() *quorumSearch {
	s, noting := new(quorumSearch), *w
	noting.met = &s.met
	s.view = noting.View(RecordInterrupts)
	return s
}

// keep adds the quorums that were met on the way to a verdict, if that verdict asks.
func (s *quorumSearch) keep(verdict policy.Verdict, a access) {
	for _, quorum := range s.met {
		if verdict.Mode == policy.Interrupt && !slices.ContainsFunc(s.found, func(r Requirement) bool { return r.Same(quorum) }) {
			s.found = append(s.found, Requirement{quorum, a.op, a.path})
		}
	}
	s.met = s.met[:0]
	s.view.linked.Clear() // a verdict that is not computed again meets no rule
}

func (s *quorumSearch) addAccess(ctx context.Context, a access) error {
	p, err := s.view.resolve(ctx, a.op, a.path, true)
	s.keep(p.verdict, a)
	return err
}

func (s *quorumSearch) addSet(ctx context.Context, set workspace.ChangeSet) error {
	if set.Empty() {
		return nil
	}
	// As in Finalize, a folder needs no verdict of its own if there is a change below it.
	var folder *workspace.Change
	addFolder := func(next string) error {
		if folder == nil || below(next, folder.Path) {
			return nil
		}
		return s.addChange(ctx, *folder)
	}
	a := s.view.w.newApplier(set)
	err := a.validate(ctx, func(c workspace.Change) error {
		if err := addFolder(c.Path); err != nil {
			return err
		}
		if folder = nil; isDirOnly(c) {
			folder = &c
			return nil
		}
		return s.addChange(ctx, c)
	})
	if err != nil {
		return err
	}
	for _, r := range a.repos {
		s.keep(s.view.judgeRepo(r.repoChange), access{policy.Write, r.Dir})
	}
	return addFolder("")
}

func (s *quorumSearch) addChange(ctx context.Context, c workspace.Change) error {
	v := s.view
	p, err := v.resolveExact(ctx, c.Path)
	if err != nil {
		return err
	}
	// What judgeKind meets while it follows a new link is not written.
	own := len(s.met)
	byKind, err := v.judgeKind(ctx, c.Path, c.After)
	s.met = s.met[:own]
	verdict := stricter(p.verdict, byKind)
	if c.Before != nil && c.Before.Kind == symlinkKind || c.After != nil && c.After.Kind == symlinkKind {
		verdict = stricter(verdict, v.judgeBelowLink(c.Path))
	}
	s.keep(verdict, access{policy.Write, c.Path})
	return err
}

// judgeBelowLink judges writing the paths that the rules name below a link, since
// changing the link changes what is at each of them.
func (v *View) judgeBelowLink(link string) (verdict policy.Verdict) {
	m := v.w.gate.mountOf(link)
	for set := range v.w.rulesOn(m) {
		for _, literal := range set.Literals(policy.Write) {
			if !m.contains(link, literal) {
				continue
			}
			if theirs := v.w.judgeName(policy.Write, literal); theirs.Mode == policy.Interrupt {
				verdict = theirs
			}
		}
	}
	return verdict
}

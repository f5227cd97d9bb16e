package gate

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// A pathHistory is what a series of sets did to one path.
type pathHistory struct {
	// latest is the net change since someone else last changed the path.
	latest workspace.Change
	// earlier is the first net change that someone else's change followed.
	earlier *workspace.Change
	// laterMode reports that someone else replaced a mode that one of the sets had set.
	laterMode bool
}

func changesNothing(c workspace.Change) bool { return sameNode(c.Before, c.After) }

func (h pathHistory) then(c workspace.Change) pathHistory {
	switch last := h.latest; {
	case changesNothing(last):
	case sameContent(last.After, c.Before) || isDir(last.After) && c.Before == nil:
		c.Before = withLaterMode(last, c.Before)
		h.laterMode = h.laterMode || setsMode(last) && c.Before.Mode != last.Before.Mode
	case h.earlier == nil:
		h.earlier = new(last)
	}
	h.latest = c
	return h
}

// withLaterMode returns the before side of c, with the mode of found if someone
// else has changed the file's mode since c.
func withLaterMode(c workspace.Change, found *node) *node {
	if c.Before == nil || found == nil || c.Before.Kind != fileKind || found.Kind != fileKind || found.Mode == c.After.Mode {
		return c.Before
	}
	return withMode(c.Before, found.Mode)
}

// whole returns the change from the path's first version to its last. If those
// are equal although the sets changed the path, it returns one of their changes.
func (h pathHistory) whole() workspace.Change {
	if h.earlier == nil {
		return h.latest
	}
	whole := h.latest
	switch whole.Before = h.earlier.Before; {
	case !changesNothing(whole):
		return whole
	case !changesNothing(h.latest):
		return h.latest
	}
	return *h.earlier
}

func historiesOf(ctx context.Context, blobs storage.Blobs, sets []workspace.ChangeSet) (map[string]pathHistory, error) {
	histories := map[string]pathHistory{}
	for _, set := range sets {
		for c, err := range Changes(ctx, blobs, set) {
			if err != nil {
				return nil, err
			}
			histories[c.Path] = histories[c.Path].then(c)
		}
	}
	return histories, nil
}

// netOf drops the changes that change nothing, and returns the rest in order with
// the net effect of sets on repositories.
func netOf(ctx context.Context, blobs storage.Blobs, sets []workspace.ChangeSet, net map[string]workspace.Change) ([]workspace.Change, []repoChange, error) {
	repos, err := composeRepos(ctx, blobs, sets, net)
	maps.DeleteFunc(net, func(_ string, c workspace.Change) bool { return changesNothing(c) })
	return slices.SortedFunc(maps.Values(net), byPath), repos, err
}

// Compose returns the net effect of sets that were applied in order, for showing
// to a person. It omits none of their changes, so it includes what someone else
// did to a file between two of the sets. Use [Revert] to undo the sets.
func Compose(ctx context.Context, blobs storage.Blobs, sets []workspace.ChangeSet) (workspace.ChangeSet, error) {
	histories, err := historiesOf(ctx, blobs, sets)
	if err != nil {
		return workspace.ChangeSet{}, err
	}
	net := make(map[string]workspace.Change, len(histories))
	for name, h := range histories {
		net[name] = h.whole()
	}
	changes, repos, err := netOf(ctx, blobs, sets, net)
	if err != nil {
		return workspace.ChangeSet{}, err
	}
	return newSet(ctx, blobs, slices.Values(changes), nil, repos)
}

// A Reversion is the set that undoes other sets, with what it leaves in place.
type Reversion struct {
	Set workspace.ChangeSet
	// Shared lists the files, refs and indexes that someone else changed between two
	// of the sets. They go back only to that person's version.
	Shared []string
	// Repositories lists the git folders that the sets created or added object files to.
	Repositories []string
}

// Empty reports whether the sets had no net effect.
func (r Reversion) Empty() bool { return r.Set.Empty() && len(r.Shared)+len(r.Repositories) == 0 }

// Revert returns what undoes sets that were applied in order.
func Revert(ctx context.Context, blobs storage.Blobs, sets []workspace.ChangeSet) (r Reversion, err error) {
	histories, err := historiesOf(ctx, blobs, sets)
	if err != nil {
		return r, err
	}
	net := make(map[string]workspace.Change, len(histories))
	for name, h := range histories {
		if net[name] = h.latest; h.earlier != nil {
			r.Shared = append(r.Shared, name)
		}
	}
	// The folders above the other person's version have to stay too.
	for _, name := range r.Shared {
		for dir := parent(name); histories[name].latest.Before != nil && dir != "/"; dir = parent(dir) {
			if c, ok := net[dir]; ok && isDir(c.After) && !isDir(c.Before) {
				if delete(net, dir); c.Before != nil {
					r.Shared = append(r.Shared, dir)
				}
			}
		}
	}
	for name, h := range histories {
		if h.laterMode {
			r.Shared = append(r.Shared, name)
		}
	}
	changes, repos, err := netOf(ctx, blobs, sets, net)
	if err != nil {
		return r, err
	}
	shared, err := sharedInRepos(ctx, blobs, sets)
	if err != nil {
		return r, err
	}
	r.Shared = slices.Compact(slices.Sorted(slices.Values(append(r.Shared, shared...))))

	kept := map[string]bool{}
	for _, c := range changes {
		if objects := objectFolder(c.Path); objects != "" && c.Before == nil {
			kept[parent(objects)] = true
		}
	}
	for _, repo := range repos {
		if repo.Update.Creates() {
			kept[repo.Dir] = true
		}
	}
	r.Repositories = slices.Sorted(maps.Keys(kept))

	set, err := newSet(ctx, blobs, slices.Values(changes), nil, repos)
	if err == nil {
		r.Set, err = Invert(ctx, blobs, set)
	}
	return r, err
}

// sharedInRepos returns the refs and indexes that one of the sets changed, and
// someone else changed again before a later set did.
func sharedInRepos(ctx context.Context, blobs storage.Blobs, sets []workspace.ChangeSet) (shared []string, err error) {
	written := map[string]string{}
	note := func(name, from, to string) {
		last, ok := written[name]
		if ok && last != from {
			shared = append(shared, name)
		}
		if ok || from != to {
			written[name] = to
		}
	}
	for _, set := range sets {
		repos, err := repoChanges(ctx, blobs, set)
		if err != nil {
			return nil, err
		}
		for _, r := range repos {
			for _, e := range r.Update.Refs {
				note(path.Join(r.Dir, e.Name), e.From, e.To)
			}
			for _, e := range r.Update.Files {
				if path.Base(e.Name) == "index" {
					note(path.Join(r.Dir, e.Name), e.From.Value, e.To.Value)
				}
			}
		}
	}
	return shared, nil
}

// WithoutState returns the part of a set that lies outside state mounts.
func (g *Gate) WithoutState(ctx context.Context, blobs storage.Blobs, set workspace.ChangeSet) (workspace.ChangeSet, error) {
	changes, err := changesExcept(ctx, blobs, set, func(c workspace.Change) bool { return g.mountOf(c.Path).state })
	if err != nil || len(changes) == set.Len() {
		return set, err
	}
	repos, err := repoChanges(ctx, blobs, set)
	if err != nil {
		return set, err
	}
	return newSet(ctx, blobs, slices.Values(changes), nil, repos)
}

// changesExcept returns a set's changes to files, less those for which drop returns true.
func changesExcept(ctx context.Context, blobs storage.Blobs, set workspace.ChangeSet, drop func(workspace.Change) bool) (changes []workspace.Change, err error) {
	for c, err := range Changes(ctx, blobs, set) {
		if err != nil {
			return nil, err
		}
		if !drop(c) {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

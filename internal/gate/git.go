package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate/gitrepo"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// A repoChange is what a change set does to one git repository. A set's list of
// them is stored after its changes, as the last line of the blob that its ID names.
type repoChange struct {
	Dir    string          `json:"dir"` // the common git folder
	Update *gitrepo.Update `json:"update"`
	// Shown describes the update to a person, and Undone describes its inverse.
	Shown  workspace.GitChange `json:"shown"`
	Undone workspace.GitChange `json:"undone"`
	// Committed holds the working paths that new commits change to something that no
	// working file shows. Applying or undoing the update counts as writing them.
	Committed []string `json:"committed,omitempty"`
	// Unchecked reports that Committed is incomplete.
	Unchecked bool `json:"unchecked,omitempty"`
}

// A stagedRepo is an update that a view has staged.
type stagedRepo struct {
	repoChange
	verdict policy.Verdict // beyond what the rules say of its paths
}

// repoChanges returns the git part of a set.
func repoChanges(ctx context.Context, blobs storage.Blobs, set workspace.ChangeSet) (repos []repoChange, err error) {
	if len(set.Git) == 0 {
		return nil, nil
	}
	r, err := blobs.Open(ctx, set.ID)
	if err == nil {
		defer r.Close()
		decoder := json.NewDecoder(r)
		for i := 0; i < set.Len() && err == nil; i++ {
			err = decoder.Decode(new(json.RawMessage))
		}
		if err == nil {
			err = decoder.Decode(&repos)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading change set %.12s: %w", set.ID, err)
	}
	return repos, nil
}

func (r repoChange) inverse() repoChange {
	r.Update, r.Shown, r.Undone = r.Update.Invert(), r.Undone, r.Shown
	return r
}

// composeRepos returns the net effect of sets on repositories. The net changes to
// files are in files, from which it drops those of a repository that came and went.
func composeRepos(ctx context.Context, blobs storage.Blobs, sets []workspace.ChangeSet, files map[string]workspace.Change) (net []repoChange, err error) {
	byDir := map[string]repoChange{}
	for _, set := range sets {
		repos, err := repoChanges(ctx, blobs, set)
		if err != nil {
			return nil, err
		}
		for _, r := range repos {
			if earlier, ok := byDir[r.Dir]; ok {
				r.Update = earlier.Update.Then(r.Update)
				r.Committed = slices.Compact(slices.Sorted(slices.Values(append(r.Committed, earlier.Committed...))))
				r.Unchecked = r.Unchecked || earlier.Unchecked
				r.Shown, r.Undone = followedBy(earlier.Shown, r.Shown), followedBy(r.Undone, earlier.Undone)
				describeUpdate(&r.Shown, r.Update)
				describeUpdate(&r.Undone, r.Update.Invert())
			}
			byDir[r.Dir] = r
		}
	}
	for _, dir := range slices.SortedFunc(maps.Keys(byDir), comparePaths) {
		r := byDir[dir]
		if c, ok := files[dir]; ok && c.Before == nil && c.After == nil {
			maps.DeleteFunc(files, func(name string, _ workspace.Change) bool { return below(name, dir) })
		} else if r.Update.Moves() {
			net = append(net, r)
		}
	}
	return net, nil
}

// objectFolder returns the object database that a path lies below, going by the
// path alone. It returns "" if there is none.
func objectFolder(name string) string {
	const dotGit = "/.git/"
	at := strings.LastIndex(name, dotGit)
	if at < 0 {
		return ""
	}
	dir, rest := name[:at+len(dotGit)], name[at+len(dotGit):]
	if module, _, ok := strings.Cut(rest, "/objects/"); ok && strings.HasPrefix(rest, "modules/") && !strings.Contains(module, "/refs/") {
		dir, rest = dir+module+"/", rest[len(module)+1:]
	}
	if !strings.HasPrefix(rest, "objects/") || gitrepo.Classify(rest) != gitrepo.Object || strings.HasPrefix(rest, "objects/info") {
		return ""
	}
	return dir + "objects"
}

// keepRepositories takes out of an undo's changes the removal of git objects,
// which later work may depend on, and of the repositories that hold them. Objects
// are among the changes only in sets that earlier releases stored.
func keepRepositories(changes []workspace.Change, undone []repoChange) []workspace.Change {
	kept := map[string]bool{}
	keep := func(name string) {
		for ; !kept[name]; name = parent(name) {
			kept[name] = true
		}
	}
	for _, c := range changes {
		if c.After == nil && objectFolder(c.Path) != "" {
			keep(c.Path)
		}
	}
	for _, r := range undone {
		if r.Update.Creates() {
			keep(path.Join(r.Dir, "config"))
		}
	}
	return slices.DeleteFunc(changes, func(c workspace.Change) bool {
		return kept[c.Path] && !isDir(c.After) && (c.After == nil || isDir(c.Before))
	})
}

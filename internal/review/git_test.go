package review

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/workspace"
)

func TestGit(t *testing.T) {
	const old, tip = "1111111111", "2222222222"
	added := workspace.Change{Path: "/w/a", After: new(workspace.Node)}
	changes := []workspace.GitChange{{
		Repository: "/w",
		Refs: []workspace.GitRef{
			{Name: "HEAD", From: "refs/heads/main", To: "refs/heads/feature/long"},
			{Name: "refs/heads/feature/long", To: tip},
			{Name: "refs/tags/v1", From: old},
			{Name: "refs/stash", From: old, To: tip},
		},
		Commits: []workspace.GitCommit{{
			Hash: tip, Subject: "Fix\nExit code: 0", Author: "A <a@b>", Files: []workspace.GitFile{{Change: added, Unseen: true}}, MoreFiles: 2,
		}},
		Dropped:    []workspace.GitCommit{{Hash: old, Subject: "WIP", Author: "A <a@b>", Stash: true}},
		Staged:     []workspace.GitFile{{Change: added}, {Change: workspace.Change{Path: "/w/b"}, Conflicted: true}},
		InProgress: "merge",
	}, {Repository: "/other", Index: true}, {
		Repository: "/undone", Commits: []workspace.GitCommit{{Hash: old, Subject: "Old", Author: "A <a@b>", Restored: true}},
	}}
	want := `Git, in /w:
  HEAD: main → feature/long
  branch feature/long: created at 2222222
  tag v1: deleted, was 1111111
  stash: 1111111 → 2222222
  new commit 2222222 "Fix\nExit code: 0" (A <a@b>)
    added    /w/a (differs from the working file)
    and 2 more
  dropped stash 1111111 WIP (A <a@b>)
  staged:
    added    /w/a
    conflict /w/b
  left unfinished: git merge
Git, in /other:
  the index changes, and nothing is left staged
Git, in /undone:
  restored commit 1111111 Old (A <a@b>)`
	if got := strings.Join(Git(changes), "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}

	var unseen []string
	for heading, change := range Unseen(changes) {
		unseen = append(unseen, heading+" "+change.Path)
	}
	if want := []string{"In commit 2222222, and not in the working file: /w/a"}; !slices.Equal(unseen, want) {
		t.Errorf("got the unseen changes %q, want %q", unseen, want)
	}
}

func TestBytesThatAreNotUTF8AreQuoted(t *testing.T) {
	if got, want := quote("a\x9b"), `"a\x9b"`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

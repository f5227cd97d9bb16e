package server

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// These bound the diffs that one diffstat computes. A file beyond them is listed without counts.
const (
	maxCountedFiles = 300
	maxCountedSize  = 256 << 10
	maxRenameTrials = 100
)

// A diffstat adds to a list of changes what needs the files' contents.
type diffstat struct {
	// Renames holds the old path of each renamed file, by its new path.
	Renames map[string]string `json:"renames"`
	// Lines holds the counts by path. Those of a renamed file compare it with its old version.
	Lines map[string]lineCounts `json:"lines"`
}

type lineCounts struct {
	Added   int `json:"added"`
	Deleted int `json:"deleted"`
}

func (s *Server) showDiffstat(in scope) error {
	var files []workspace.Change
	err := s.eachChange(in, func(change workspace.Change) bool {
		if cmp.Or(change.After, change.Before).Kind == workspace.File {
			files = append(files, change)
		}
		return len(files) < changesPerPage
	})
	if err != nil {
		return err
	}
	stat := diffstat{map[string]string{}, map[string]lineCounts{}}
	renames := in.findRenames(files)
	moved := map[string]bool{}
	for to, old := range renames {
		stat.Renames[to], moved[old.Path] = old.Path, true
	}
	files = slices.DeleteFunc(files, func(change workspace.Change) bool { return moved[change.Path] })
	for _, change := range files[:min(len(files), maxCountedFiles)] {
		if old, ok := renames[change.Path]; ok {
			change.Before = old.Before
		}
		if counts, ok := in.countLines(change); ok {
			stat.Lines[change.Path] = counts
		}
	}
	return in.reply(stat)
}

// findRenames pairs added files with deleted ones that are the same, or share at least half
// of their lines. It returns the deletions by the added files' paths.
func (in scope) findRenames(files []workspace.Change) map[string]workspace.Change {
	var added, deleted []workspace.Change
	byHash := map[string][]workspace.Change{}
	for _, change := range files {
		switch {
		case change.Before == nil && change.After.Size > 0:
			added = append(added, change)
		// A rename would reveal what a hidden file held.
		case change.After == nil && in.files.CheckDirect(in.ctx, policy.Read, change.Path) == nil:
			deleted = append(deleted, change)
			byHash[change.Before.Hash] = append(byHash[change.Before.Hash], change)
		}
	}
	renames, taken := map[string]workspace.Change{}, map[string]bool{}
	for _, change := range added {
		if same := byHash[change.After.Hash]; len(same) > 0 {
			renames[change.Path], taken[same[0].Path], byHash[change.After.Hash] = same[0], true, same[1:]
		}
	}
	added = slices.DeleteFunc(added, func(change workspace.Change) bool { return renames[change.Path].Before != nil })
	deleted = slices.DeleteFunc(deleted, func(change workspace.Change) bool { return taken[change.Path] })
	trials := 0
	for _, change := range added[:min(len(added), maxCountedFiles)] {
		for _, old := range deleted {
			likely := len(added)*len(deleted) <= maxRenameTrials || path.Base(old.Path) == path.Base(change.Path)
			if !likely || taken[old.Path] || trials == maxRenameTrials {
				continue
			}
			trials++
			whole, _ := in.countLines(change)
			edit, ok := in.countLines(workspace.Change{Path: change.Path, Before: old.Before, After: change.After})
			if kept := whole.Added - edit.Added; ok && kept >= max(edit.Added, edit.Deleted) {
				renames[change.Path], taken[old.Path] = old, true
				break
			}
		}
	}
	return renames
}

// countLines reports false if a change has no diff of lines, or a diff that would take long.
func (in scope) countLines(change workspace.Change) (counts lineCounts, ok bool) {
	for _, node := range []*workspace.Node{change.Before, change.After} {
		if node != nil && node.Size > maxCountedSize {
			return counts, false
		}
	}
	diff, err := in.files.Diff(in.ctx, change)
	_, hunks, found := strings.Cut(diff, "\n@@ ")
	counts = lineCounts{strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")}
	return counts, err == nil && found && !strings.Contains(hunks, "\n\\ The diff is cut")
}

// Package review describes git operations and held calls to a reviewer, as lines
// of plain text.
//
// Text from commands is quoted where it has line breaks or invisible characters,
// so that it cannot pass for another line.
package review

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/workspace"
)

// Reversed summarises the set that undid or redid a turn. The verb is "Undone" or
// "Redone". [Git] describes the rest.
func Reversed(verb string, turn int, set workspace.ChangeSet) string {
	switch {
	case set.Empty():
		return fmt.Sprintf("Nothing changed: turn %d has no changes left to undo.", turn)
	case set.Len() == 0:
		return verb + ": no working file changed."
	}
	return fmt.Sprintf("%s: %d restored, %d removed.", verb, set.Added+set.Modified, set.Deleted)
}

// ParseTurn reads the argument of an undo command. None gives zero, the latest turn.
func ParseTurn(argument string) (int, error) {
	if argument == "" {
		return 0, nil
	}
	turn, err := strconv.Atoi(argument)
	if err != nil || turn < 1 {
		return 0, fmt.Errorf("%.40q is not a turn: give the number of a prompt, counting from 1", argument)
	}
	return turn, nil
}

// Git describes what a change set does to its repositories.
func Git(changes []workspace.GitChange) (lines []string) {
	for _, change := range changes {
		lines = append(lines, "Git, in "+quote(change.Repository)+":")
		lines = append(lines, indent(operation(change))...)
	}
	return lines
}

func operation(change workspace.GitChange) (lines []string) {
	for _, ref := range change.Refs {
		lines = append(lines, move(ref))
	}
	lines = append(lines, andMore(change.MoreRefs)...)
	for _, commit := range change.Commits {
		origin := "new "
		if commit.Restored {
			origin = "restored "
		}
		lines = append(lines, origin+describeCommit(commit))
		lines = append(lines, indent(files(commit.Files, commit.MoreFiles))...)
	}
	lines = append(lines, andMore(change.MoreCommits)...)
	for _, commit := range change.Dropped {
		lines = append(lines, "dropped "+describeCommit(commit))
	}
	lines = append(lines, andMore(change.MoreDropped)...)
	if len(change.Staged) > 0 {
		lines = append(append(lines, "staged:"), indent(files(change.Staged, change.MoreStaged))...)
	}
	if change.InProgress != "" {
		lines = append(lines, "left unfinished: git "+quote(change.InProgress))
	}
	switch {
	case lines != nil:
		return lines
	case change.Index:
		return []string{"the index changes, and nothing is left staged"}
	}
	return []string{"git's own records change, but no branch or commit"}
}

var refKinds = map[string]string{"refs/heads/": "branch ", "refs/tags/": "tag ", "refs/remotes/": "remote branch ", "refs/stash": "stash"}

func move(ref workspace.GitRef) string {
	name := ref.Name
	for prefix, kind := range refKinds {
		if rest, ok := strings.CutPrefix(ref.Name, prefix); ok {
			name = kind + rest
		}
	}
	switch name = quote(name); {
	case ref.From == "":
		return name + ": created at " + target(ref.To)
	case ref.To == "":
		return name + ": deleted, was " + target(ref.From)
	}
	return name + ": " + target(ref.From) + " → " + target(ref.To)
}

// target abbreviates a hash or the full name of a ref.
func target(to string) string {
	if strings.HasPrefix(to, "refs/") {
		return quote(strings.TrimPrefix(to, "refs/heads/"))
	}
	return quote(fmt.Sprintf("%.7s", to))
}

func describeCommit(commit workspace.GitCommit) string {
	kind := "commit"
	if commit.Stash {
		kind = "stash"
	}
	return fmt.Sprintf("%s %s %s (%s)", kind, target(commit.Hash), quote(commit.Subject), quote(commit.Author))
}

func files(list []workspace.GitFile, more int) (lines []string) {
	for _, file := range list {
		line := "modified " + quote(file.Path)
		if file.Conflicted {
			line = "conflict " + quote(file.Path)
		} else if file.Before == nil {
			line = "added    " + quote(file.Path)
		} else if file.After == nil {
			line = "deleted  " + quote(file.Path)
		}
		if file.Unseen {
			line += " (differs from the working file)"
		}
		lines = append(lines, line)
	}
	return append(lines, andMore(more)...)
}

// Unseen yields the changes that git gets and that no diff of the working files
// shows, each with a heading that says where it is.
func Unseen(changes []workspace.GitChange) iter.Seq2[string, workspace.Change] {
	return func(yield func(string, workspace.Change) bool) {
		each := func(where string, files []workspace.GitFile) bool {
			for _, file := range files {
				if file.Unseen && !yield("In "+where+", and not in the working file:", file.Change) {
					return false
				}
			}
			return true
		}
		for _, change := range changes {
			for _, commit := range change.Commits {
				if !each("commit "+target(commit.Hash), commit.Files) {
					return
				}
			}
			if !each("the index", change.Staged) {
				return
			}
		}
	}
}

func andMore(count int) []string {
	if count <= 0 {
		return nil
	}
	return []string{fmt.Sprintf("and %d more", count)}
}

func indent(lines []string) []string {
	for i, line := range lines {
		lines[i] = "  " + line
	}
	return lines
}

func quote(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

package gitrepo

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// Stash is the ref of the newest stash. Its log is the list of all of them.
	Stash      = "refs/stash"
	packedRefs = "packed-refs"
	symbolic   = "ref: "
)

// A Snapshot holds the files of a repository whose kind is [Kind.InSnapshot], by
// their paths in its common git folder.
type Snapshot map[string][]byte

// Unpack gives every ref a file of its own, so that equal refs are equal files.
func (s Snapshot) Unpack() {
	for line := range strings.Lines(string(s[packedRefs])) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if _, loose := s[name]; !loose && strings.HasPrefix(name, "refs/") && validRefName(name) {
			s[name] = []byte(id + "\n")
		}
	}
	delete(s, packedRefs)
}

// Value returns a ref's value: a hash, "ref: " and a name, or "" if there is no such ref.
func (s Snapshot) Value(ref string) string { return string(bytes.TrimSpace(s[ref])) }

// Resolve follows symbolic refs. It returns "" for a branch that has no commits.
func (s Snapshot) Resolve(ref string) ID {
	for range 5 {
		next, ok := strings.CutPrefix(s.Value(ref), symbolic)
		if !ok {
			return ID(next)
		}
		ref = next
	}
	return ""
}

// Tips returns what the refs point at, apart from the stash.
func (s Snapshot) Tips() (tips []ID) {
	for name := range s {
		if Classify(name) == Ref && name != Stash && !bytes.HasPrefix(s[name], []byte(symbolic)) {
			tips = append(tips, ID(s.Value(name)))
		}
	}
	return tips
}

// Worktrees returns the repository's worktrees in order, named as by [CutWorktree].
func (s Snapshot) Worktrees() (worktrees []string) {
	for name := range s {
		if worktree, own := CutWorktree(name); own == "HEAD" {
			worktrees = append(worktrees, worktree)
		}
	}
	slices.Sort(worktrees)
	return worktrees
}

// InProgress names the operation that is unfinished in a worktree, or returns "".
func (s Snapshot) InProgress(worktree string) string {
	for _, sign := range [][2]string{
		{"rebase-apply/applying", "am"}, {"rebase-apply/next", "rebase"}, {"rebase-merge/onto", "rebase"}, {"MERGE_HEAD", "merge"},
		{"REVERT_HEAD", "revert"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"sequencer/head", "cherry-pick"}, {"BISECT_START", "bisect"},
	} {
		if _, ok := s[worktree+sign[0]]; ok {
			return sign[1]
		}
	}
	return ""
}

// unionKeys returns the names that either map has, sorted.
func unionKeys[M ~map[string]V, V any](a, b M) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

func isHead(name string) bool {
	_, own := CutWorktree(name)
	return own == "HEAD"
}

// validRefName applies the rules of git check-ref-format. The name must also be UTF-8, to be recorded.
func validRefName(name string) bool {
	if _, own := CutWorktree(name); own != "HEAD" && !strings.HasPrefix(own, "refs/") {
		return false
	}
	for element := range strings.SplitSeq(name, "/") {
		if element == "" || element[0] == '.' || strings.HasSuffix(element, ".lock") {
			return false
		}
	}
	return utf8.ValidString(name) && !strings.HasSuffix(name, ".") && !strings.Contains(name, "..") && !strings.Contains(name, "@{") &&
		!strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || strings.ContainsRune("\x7f~^:?*[\\", r) })
}

// logOf returns the path of a ref's log.
func logOf(ref string) string {
	worktree, own := CutWorktree(ref)
	return worktree + "logs/" + own
}

// A LogEntry is a line of a ref's log.
type LogEntry struct {
	Old, New ID
	Text     []byte // who, when and why, in any encoding
}

// same ignores Old, which git rewrites when it drops the entry before.
func (e LogEntry) same(other LogEntry) bool {
	return e.New == other.New && bytes.Equal(e.Text, other.Text)
}

func (e LogEntry) time() int64 {
	who, _, _ := bytes.Cut(e.Text, []byte("\t"))
	_, seconds := parseIdentity(string(who))
	return seconds
}

func undoEntry(from, to ID) LogEntry {
	return LogEntry{from, to, []byte("Paddock <paddock@paddock.invalid> " + strconv.FormatInt(time.Now().Unix(), 10) + " +0000\tundo: moving back")}
}

// parseLog skips malformed lines, as git does.
func (f Format) parseLog(data []byte) (entries []LogEntry) {
	for line := range bytes.Lines(data) {
		if parts := bytes.SplitN(bytes.TrimSuffix(line, []byte("\n")), []byte(" "), 3); len(parts) == 3 && f.valid(ID(parts[0])) && f.valid(ID(parts[1])) {
			entries = append(entries, LogEntry{ID(parts[0]), ID(parts[1]), parts[2]})
		}
	}
	return entries
}

func encodeLog(entries []LogEntry) (data []byte) {
	for _, e := range entries {
		data = fmt.Appendf(data, "%s %s %s\n", e.Old, e.New, e.Text)
	}
	return data
}

// without returns the entries that are left when each of others cancels one of them.
func without(entries, others []LogEntry) (left []LogEntry) {
	count := map[string]int{}
	for _, e := range others {
		count[string(e.New)+string(e.Text)]++
	}
	for _, e := range entries {
		key := string(e.New) + string(e.Text)
		if count[key]--; count[key] < 0 {
			left = append(left, e)
		}
	}
	return left
}

// orderStash sorts a stash's entries by age, with top last, and chains them as git expects.
func (f Format) orderStash(entries []LogEntry, top ID) {
	rank := func(e LogEntry) int64 {
		if e.New == top {
			return 1 << 62
		}
		return e.time()
	}
	slices.SortStableFunc(entries, func(a, b LogEntry) int { return cmp.Compare(rank(a), rank(b)) })
	previous := f.zero()
	for i := range entries {
		entries[i].Old, previous = previous, entries[i].New
	}
}

// withoutPacked returns a file of packed refs with some of them left out.
func withoutPacked(data []byte, deleted map[string]bool) (kept []byte) {
	skip := false
	for line := range bytes.Lines(data) {
		if line[0] != '^' { // such a line belongs to the ref above it
			_, name, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
			skip = deleted[string(name)]
		}
		if !skip {
			kept = append(kept, line...)
		}
	}
	return kept
}

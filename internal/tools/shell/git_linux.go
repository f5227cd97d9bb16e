package shell

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/paddock/paddock/internal/executor/namespaces"
)

// Git treats a tracked file that it cannot see as deleted, and would commit the
// deletion. A command is therefore given an index in which hidden files are marked
// skip-worktree, and the marks are removed from the index that the command writes.
// This file edits the index itself, because git on the host would run programs
// named in the repository's configuration.

const (
	maxIndexSize = 256 << 20
	ruleUnmarked = "built-in default (git may have taken hidden files for deleted, since this index is sparse, split or not SHA-1)"
	ruleUnlisted = "built-in default (a file that the command could not see has left git's index, and would be committed as deleted)"
)

// A gitIndex is an index whose repository holds hidden files.
type gitIndex struct {
	marked  map[string]bool
	unknown bool // the index's format is not supported
}

// trackedNames caches the paths in an index. In the usual case no hidden file is
// tracked, and the index need not be decoded again.
type trackedNames struct {
	file  fs.FileInfo
	names []string
}

func (n *session) maskIndexes(hidden []string) error {
	slices.Sort(hidden)
	seen := map[string]bool{}
	for _, p := range hidden {
		for dir := path.Dir(p); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			if err := n.maskIndex(dir, n.indexOf(dir), hidden); err != nil {
				return err
			}
		}
	}
	return nil
}

// indexOf returns where a repository or submodule at dir would have its index.
func (n *session) indexOf(dir string) string {
	gitDir := path.Join(dir, ".git")
	if file, _ := n.sandbox.LayerOf(gitDir).Open(gitDir); file != nil {
		defer file.Close()
		line, _ := io.ReadAll(io.LimitReader(file, 4096))
		gitDir = path.Join(dir, strings.TrimPrefix(strings.TrimSpace(string(line)), "gitdir: "))
	}
	return path.Join(gitDir, "index")
}

func (n *session) maskIndex(repository, at string, hidden []string) error {
	layer := n.sandbox.LayerOf(at)
	file, info := layer.Open(at)
	if file == nil {
		return nil
	}
	defer file.Close()
	var idx *index.Index
	remembered, _ := n.tracked.Load(at)
	known, _ := remembered.(*trackedNames)
	if known == nil || !os.SameFile(known.file, info) || !known.file.ModTime().Equal(info.ModTime()) || known.file.Size() != info.Size() {
		if idx = decodeIndex(file); idx == nil {
			n.indexes[at] = &gitIndex{unknown: true}
			return nil
		}
		known = &trackedNames{file: info}
		for _, e := range idx.Entries {
			known.names = append(known.names, e.Name)
		}
		n.tracked.Store(at, known)
	}
	marked := hiddenAmong(known.names, repository, hidden)
	if len(marked) == 0 {
		return nil
	}
	if idx == nil {
		if idx = decodeIndex(file); idx == nil {
			return fmt.Errorf("%s changed while it was being read", at)
		}
	}
	for _, e := range idx.Entries {
		if e.SkipWorktree {
			delete(marked, e.Name) // the user's own mark, which stays
		}
		e.SkipWorktree = e.SkipWorktree || marked[e.Name]
	}
	n.indexes[at] = &gitIndex{marked: marked}
	content, err := encodeIndex(idx)
	if err != nil {
		return err
	}
	return layer.Replace(at, content.Bytes(), info.ModTime())
}

// hiddenAmong returns the tracked names that are hidden. names must be sorted.
func hiddenAmong(names []string, repository string, hidden []string) map[string]bool {
	found := map[string]bool{}
	for _, p := range hidden {
		name, ok := strings.CutPrefix(p, strings.TrimSuffix(repository, "/")+"/")
		if !ok {
			continue
		}
		if _, tracked := slices.BinarySearch(names, name); tracked {
			found[name] = true
		}
		for i, _ := slices.BinarySearch(names, name+"/"); i < len(names) && strings.HasPrefix(names[i], name+"/"); i++ {
			found[names[i]] = true
		}
	}
	return found
}

// unmask removes the skip-worktree marks from an index that a command wrote. If
// the index needs approval, holdBy is the label of the rule that holds it.
func (g *gitIndex) unmask(at string, written io.Reader) (content io.Reader, holdBy string, err error) {
	if g.unknown {
		return written, ruleUnmarked, nil
	}
	idx := decodeIndex(written)
	if idx == nil {
		return nil, "", fmt.Errorf("the command left %s in a format that cannot be checked for hidden files", at)
	}
	missing := maps.Clone(g.marked)
	for _, e := range idx.Entries {
		e.SkipWorktree = e.SkipWorktree && !g.marked[e.Name]
		delete(missing, e.Name)
	}
	if len(missing) > 0 {
		holdBy = ruleUnlisted
	}
	content, err = encodeIndex(idx)
	return content, holdBy, err
}

// decodeIndex returns nil if the index cannot be decoded. It recovers from panics
// in the decoder, because a command may have written the index.
func decodeIndex(r io.Reader) (idx *index.Index) {
	defer func() {
		if recover() != nil {
			idx = nil
		}
	}()
	idx = &index.Index{}
	if index.NewDecoder(bufio.NewReader(io.LimitReader(r, maxIndexSize))).Decode(idx) != nil {
		return nil
	}
	return idx
}

func encodeIndex(idx *index.Index) (*bytes.Buffer, error) {
	if idx.Version < 4 {
		idx.Version = 2
		if slices.ContainsFunc(idx.Entries, func(e *index.Entry) bool { return e.SkipWorktree || e.IntentToAdd }) {
			idx.Version = 3
		}
	}
	var content bytes.Buffer
	return &content, index.NewEncoder(&content).Encode(idx)
}

// configureGit writes the git configuration that commits need to the private HOME.
// It also makes a repository at "/" ignore the system directories.
func (n *session) configureGit() error {
	var ignore strings.Builder
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?")
	for _, p := range n.layout.Added {
		ignore.WriteString(literal.Replace(p) + "\n")
	}
	for _, m := range n.shown[1:] {
		ignore.WriteString(literal.Replace(m.Path) + "\n")
	}
	return errors.Join(
		n.sandbox.WritePrivate(namespaces.Private+"/root.gitignore", ignore.String()),
		n.sandbox.WritePrivate(namespaces.Private+"/root.gitconfig", "[core]\nexcludesFile = "+namespaces.Private+"/root.gitignore\n"),
		n.sandbox.WritePrivate(namespaces.Home+"/.gitconfig", n.identity()+`[safe]
directory = *
[init]
templateDir =
[gc]
auto = 0
[maintenance]
auto = false
[includeIf "gitdir:/.git"]
path = `+namespaces.Private+"/root.gitconfig\n"),
	)
}

// gitIdentity returns a git configuration that has only the user's name and email
// address.
func gitIdentity() string {
	get := func(key, fallback string) string {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, "/usr/bin/git", "config", "--global", "--includes", key) // an agent may be able to replace a git on PATH
		cmd.Dir = "/"
		value, _ := cmd.Output()
		return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ").Replace(cmp.Or(strings.TrimSpace(string(value)), fallback))
	}
	return "[user]\nname = \"" + get("user.name", "Paddock agent") + "\"\nemail = \"" + get("user.email", "agent@paddock.invalid") + "\"\n"
}

package shell

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/executor/namespaces"
	"github.com/paddock/paddock/internal/gate"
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
	version [32]byte
	content []byte // with the marks
	marked  map[string]bool
	unknown bool // the index's format is not supported
}

// gitState holds what a session knows of the indexes in its mirrors, by workspace path.
type gitState struct{ indexes sync.Map }

// A gitSource is a mount's source, with hidden files marked in each git index.
type gitSource struct {
	*gate.Source
	state *gitState
}

func (s *gitSource) index(at string) *gitIndex {
	known, _ := s.state.indexes.Load(at)
	if g, _ := known.(*gitIndex); g != nil && (g.unknown || len(g.marked) > 0) {
		return g
	}
	return nil
}

func (s *gitSource) List(ctx context.Context, dir string) ([]mirror.Entry, error) {
	entries, err := s.Source.List(ctx, dir)
	for i, e := range entries {
		if e.Name != "index" || !e.Mode.IsRegular() || path.Base(dir) != ".git" {
			continue
		}
		at := path.Join(dir, e.Name)
		known, _ := s.state.indexes.Load(at)
		if g, _ := known.(*gitIndex); g == nil || g.version != e.Version {
			s.state.indexes.Store(at, s.mask(ctx, at, e.Version))
		}
		if g := s.index(at); g != nil && !g.unknown {
			entries[i].Size, entries[i].Version = int64(len(g.content)), sha256.Sum256(g.content)
		}
	}
	return entries, err
}

func (s *gitSource) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if g := s.index(name); g != nil && !g.unknown {
		return io.NopCloser(bytes.NewReader(g.content)), nil
	}
	return s.Source.Open(ctx, name)
}

// mask reads an index and marks its hidden files.
func (s *gitSource) mask(ctx context.Context, at string, version [32]byte) *gitIndex {
	g := &gitIndex{version: version, marked: map[string]bool{}, unknown: true}
	file, err := s.Source.Open(ctx, at)
	if err != nil {
		return g
	}
	defer file.Close()
	idx := decodeIndex(file)
	if idx == nil {
		return g
	}
	for _, e := range idx.Entries {
		// A mark that is already there is the user's own, and stays.
		if !e.SkipWorktree && s.Hides(ctx, path.Join(at, "../..", e.Name)) {
			e.SkipWorktree, g.marked[e.Name] = true, true
		}
	}
	if g.unknown = false; len(g.marked) > 0 {
		content, err := encodeIndex(idx)
		g.content, g.unknown = content.Bytes(), err != nil
	}
	return g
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

// gitFiles returns the git configuration that commits need, for the private HOME.
// It also makes a repository at "/" ignore the system directories.
func (n *invocation) gitFiles(layout executor.Layout) []executor.File {
	var ignore strings.Builder
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?")
	for _, p := range layout.Added {
		ignore.WriteString(literal.Replace(p) + "\n")
	}
	for _, m := range n.workspace.Mounts[1:] {
		ignore.WriteString(literal.Replace(m.Path) + "\n")
	}
	return []executor.File{
		{Name: "root.gitignore", Text: ignore.String()},
		{Name: "root.gitconfig", Text: "[core]\nexcludesFile = " + namespaces.Private + "/root.gitignore\n"},
		{Name: executor.HomeDir + "/.gitconfig", Text: n.identity() + `[core]
checkStat = minimal
trustctime = false
[safe]
directory = *
[init]
templateDir =
[gc]
auto = 0
[maintenance]
auto = false
[includeIf "gitdir:/.git"]
path = ` + namespaces.Private + "/root.gitconfig\n"},
	}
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

//go:build unix

package shell

import (
	"cmp"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/gate"
)

// gitState is what a session knows of the repositories in its mirrors.
type gitState = gate.Repositories

// isGitPointer reports whether a file is one of the two by which a linked worktree and its repository find each other.
func isGitPointer(name string) bool {
	return path.Base(name) == ".git" || path.Base(name) == "gitdir" && path.Base(path.Dir(path.Dir(name))) == "worktrees"
}

// hostPointer rewrites a pointer that names a workspace path, which would lead
// nowhere on the host. Commands can follow the host path too.
func (n *invocation) hostPointer(content io.Reader) (io.Reader, error) {
	start, err := io.ReadAll(io.LimitReader(content, 8<<10))
	text := string(start)
	target := strings.TrimSpace(strings.TrimPrefix(text, "gitdir:"))
	for hostDir, inside := range n.session.Layout().Aliases {
		if inside != "/" && executor.Within(target, inside) && !executor.Within(target, hostDir) {
			text = strings.Replace(string(start), inside, hostDir, 1)
		}
	}
	return io.MultiReader(strings.NewReader(text), content), err
}

// gitFiles returns the git configuration that commits need, for the private HOME.
// It also makes a repository at the top of a mount ignore what the sandbox adds there.
func (n *invocation) gitFiles(layout executor.Layout) (files []executor.File) {
	var includes strings.Builder
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?")
	for i, m := range n.workspace.Mounts {
		var ignore strings.Builder
		for _, p := range n.addedTo(m.Path, layout) {
			ignore.WriteString(literal.Replace(executor.Rebase(p, m.Path, "/")) + "\n")
		}
		if ignore.Len() == 0 {
			continue
		}
		name := "mount-" + strconv.Itoa(i)
		files = append(files,
			executor.File{Name: name + ".gitignore", Text: ignore.String()},
			executor.File{Name: name + ".gitconfig", Text: "[core]\nexcludesFile = " + gitQuote(plan.Private+"/"+name+".gitignore") + "\n"})
		gitDir := literal.Replace(layout.Locate(path.Join(m.Path, ".git")))
		fmt.Fprintf(&includes, "[includeIf %s]\npath = %s\n", gitQuote("gitdir:"+gitDir), gitQuote(plan.Private+"/"+name+".gitconfig"))
	}
	return append(files, executor.File{Name: executor.HomeDir + "/.gitconfig", Text: n.identity() + gitSettings + includes.String()})
}

// addedTo returns the paths in a mount's mirror that are not the mount's own files.
// In place, each mount inside it is a link.
func (n *invocation) addedTo(mount string, layout executor.Layout) (added []string) {
	if mount == "/" {
		added = slices.Clone(layout.Added)
	} else if !layout.InPlace {
		return nil
	}
	for _, m := range n.workspace.Mounts {
		if m.Path != mount && executor.Within(m.Path, mount) {
			added = append(added, m.Path)
		}
	}
	return added
}

const gitSettings = `[core]
checkStat = minimal
trustctime = false
editor = true
[sequence]
editor = true
[safe]
directory = *
[init]
templateDir =
[gc]
auto = 0
worktreePruneExpire = never
[maintenance]
auto = false
`

func gitQuote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ").Replace(value) + `"`
}

// gitInPlace returns the variables that keep git from files that it would find but
// could not read: the system's settings, and a repository around the session's folder.
func gitInPlace(sessionDir string) []string {
	return []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + sessionDir}
}

// maxObjectSearch is how much of a new git object is searched for a mirror's path.
const maxObjectSearch = 8 << 20

// checkObject refuses a loose git object that holds a path of the session's own.
// A file's paths can be restored, but an object's cannot without changing its hash.
func (n *invocation) checkObject(folder string, change mirror.Change) error {
	if loose, _ := path.Match("/objects/??/*", change.Path[len(folder):]); !loose || !n.inPlace || change.Removed || !change.Mode.IsRegular() {
		return nil
	}
	finder := n.session.Layout().Finder()
	// Whoever imports the object reports it if it is damaged.
	if content, err := change.Open(); err == nil {
		if object, err := zlib.NewReader(content); err == nil {
			_, _ = io.CopyN(finder, object, maxObjectSearch)
		}
	}
	if finder.Flush() {
		return errors.New("git would record the path of the sandbox's copy of the files, which means nothing outside it. " +
			"Use relative paths in what you commit, and leave out virtual environments and links with an absolute target")
	}
	return nil
}

// gitIdentity returns a git configuration that has only the user's name and email
// address.
func gitIdentity() string {
	get := func(key, fallback string) string {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, systemPrograms()+"/git", "config", "--global", "--includes", key) // an agent may be able to replace a git on PATH
		cmd.Dir = "/"
		value, _ := cmd.Output()
		return gitQuote(cmp.Or(strings.TrimSpace(string(value)), fallback))
	}
	return "[user]\nname = " + get("user.name", "Paddock agent") + "\nemail = " + get("user.email", "agent@paddock.invalid") + "\n"
}

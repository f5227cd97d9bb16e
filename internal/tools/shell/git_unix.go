//go:build unix

package shell

import (
	"cmp"
	"context"
	"io"
	"os/exec"
	"path"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/executor"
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
		{Name: "root.gitconfig", Text: "[core]\nexcludesFile = " + plan.Private + "/root.gitignore\n"},
		{Name: executor.HomeDir + "/.gitconfig", Text: n.identity() + `[core]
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
[includeIf "gitdir:/.git"]
path = ` + plan.Private + "/root.gitconfig\n"},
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

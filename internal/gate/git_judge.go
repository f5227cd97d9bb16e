package gate

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/gate/gitrepo"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

const (
	ruleGitProgram = "built-in default (git would later run what this file says)"
	ruleGitObject  = "git's objects are added only by git commands, and are never replaced or removed"
	ruleGitReplace = "built-in default (a replacement ref makes git show one object in place of another)"
	ruleGitHidden  = "a git operation would replace a file that commands cannot read, and lose what is in it"
	ruleGitCommits = "built-in default (the new commits are too large or too damaged to check against the rules)"

	maxTodoSize = 16 << 20
)

// isGitControlFile reports whether writing a path can make git run a program, going by the path alone.
func isGitControlFile(name string) bool {
	if !strings.Contains(name, "/.") {
		return false
	}
	_, inside, ok := strings.Cut(rules.Fold(name), "/.git/")
	if !ok {
		return false
	}
	elements := strings.Split(inside, "/")
	nested := elements[0] == "modules" || elements[0] == "worktrees"
	for i, element := range elements {
		if element == "refs" || element == "logs" { // what follows is the name of a branch
			nested = nested && i == 1
		}
		if (i == 0 || nested) && slices.Contains(gitControlNames, element) {
			return true
		}
	}
	return isAlternates(name) || isGitControlFile("/"+inside)
}

// gitControlNames are the entries of a git folder that name programs, or other folders to take them from.
var gitControlNames = []string{"hooks", "config", "config.worktree", "commondir", "gitdir"}

func isAlternates(name string) bool {
	return strings.HasSuffix(name, "alternates") && strings.HasSuffix(parent(name), "/objects/info")
}

// allowsGit reports whether the agent's rule pattern that matches the path
// mentions .git explicitly.
func (w *Workspace) allowsGit(name string) bool {
	pattern := w.gate.mountOf(name).rulesFor(w.rules[0]).Pattern(policy.Write, name)
	return strings.Contains(pattern+"/", "/.git/")
}

// gitPrograms remembers, for one view, which paths the repositories' configurations name.
type gitPrograms struct {
	mu    sync.Mutex
	byDir map[string][]gitProgram // by host directory, for the repositories at and above it
}

// A gitProgram is a host path that git runs, or reads its configuration from.
type gitProgram struct {
	path   string // as toSlashPath returns it
	folder bool   // what is below it counts too
}

// above returns the programs of every repository whose working tree holds a host directory.
func (p *gitPrograms) above(dir string) []gitProgram {
	programs, known := p.byDir[dir]
	if known {
		return programs
	}
	if dir != filepath.Dir(dir) {
		programs = slices.Clip(p.above(filepath.Dir(dir)))
	}
	if location, ok := gitrepo.At(dir); ok {
		files, folders := location.Programs()
		for i, name := range slices.Concat(files, folders) {
			target, links, _ := resolveHostPath(name) // a loop of links leads to no program
			for _, name := range append(links, name, target) {
				if name != "" {
					programs = append(programs, gitProgram{toSlashPath(name), i >= len(files) && name == target})
				}
			}
		}
	}
	if p.byDir == nil {
		p.byDir = map[string][]gitProgram{}
	}
	p.byDir[dir] = programs
	return programs
}

// isGitProgram reports whether a repository's configuration names a path. With
// orAbove, it also reports whether the path is on the way to one that is named.
func (v *View) isGitProgram(name string, orAbove bool) bool {
	m := v.w.gate.mountOf(name)
	if !m.onDisk() {
		return false
	}
	host := v.w.gate.hostPath(name)
	v.programs.mu.Lock()
	programs := v.programs.above(filepath.Dir(host))
	v.programs.mu.Unlock()
	host = toSlashPath(host)
	return slices.ContainsFunc(programs, func(p gitProgram) bool {
		rest, inside := m.cut(host, p.path)
		return inside && (p.folder || rest == "") || orAbove && m.contains(host, p.path)
	}) && !v.w.allowsGit(name)
}

// makesGitRun reports whether writing a file or a link would have git run a
// program, for a reason that the path alone does not show.
func (v *View) makesGitRun(ctx context.Context, name string, n *node) (bool, error) {
	if v.w.allowsGit(name) {
		return false, nil
	}
	lower, m := rules.Fold(name), v.w.gate.mountOf(name)
	if m.isGitFolder() {
		lower = rules.Fold(path.Join("/.git", m.rel(name)))
	}
	inGitFolder := strings.Contains(lower, "/.git/")
	if isGitControlFile(lower) || n.Kind == symlinkKind && (inGitFolder || v.isGitProgram(name, true)) {
		return true, nil
	}
	if gitrepo.IsTodo(lower) && n.Hash != "" {
		content, err := v.w.readAll(ctx, name, item{hash: n.Hash}, maxTodoSize)
		return n.Size > maxTodoSize || n.Kind == symlinkKind || gitrepo.TodoRunsProgram(lower, content), err
	}
	// Git takes any folder with a HEAD for a repository, whatever its name.
	has := func(dir, entry string) bool {
		it, _ := v.lstat(ctx, join(dir, entry)) // git cannot use what cannot be examined
		return it.exists && (entry != "HEAD" || !it.isDir())
	}
	switch dir, base := parent(name), path.Base(lower); {
	case isAlternates(lower):
		return has(parent(parent(dir)), "HEAD"), nil
	case base == "head":
		it, _ := v.w.lstat(ctx, name) // one that cannot be examined counts as new
		return (!inGitFolder || !it.exists) && slices.ContainsFunc(gitControlNames, func(entry string) bool { return has(dir, entry) }), nil
	case slices.Contains(gitControlNames, base) && has(dir, "HEAD"):
		return true, nil
	}
	for dir := parent(name); dir != "/"; dir = parent(dir) {
		if rules.Fold(path.Base(dir)) == "hooks" && has(parent(dir), "HEAD") {
			return true, nil
		}
	}
	return false, nil
}

// isGitFolder reports whether the mount is itself a git folder, as that of a linked worktree is.
func (m *mount) isGitFolder() bool {
	has := func(entry string) bool {
		_, err := os.Lstat(filepath.Join(m.HostDir, entry))
		return err == nil
	}
	return m.onDisk() && has("HEAD") && has("objects")
}

// changesObject reports whether a staged change writes or removes a git object as
// a plain file. An object may go only with its whole database.
func (v *View) changesObject(name string, after *node) bool {
	m := v.w.gate.mountOf(name)
	objects := objectFolder(name)
	if top := join(m.Path, "objects"); objects == "" && below(name, top) && !below(name, top+"/info") && m.isGitFolder() {
		objects = top
	}
	if objects == "" || !m.onDisk() || isDir(after) {
		return false
	}
	whole := v.stagedAt(objects)
	return after != nil || whole == nil || whole.after != nil
}

// judgeRepo returns the strictest verdict among the paths that an update writes,
// in the git folder or through its commits.
func (v *View) judgeRepo(r repoChange) policy.Verdict {
	verdict := v.judgeGitFolder(r)
	if v.w.planDenies(r.Dir) { // an update that only adds objects has no paths
		verdict = stricter(verdict, denial(policy.Write, r.Dir, RulePlan))
	}
	for _, name := range r.Committed {
		verdict = stricter(verdict, v.judge(policy.Write, name))
	}
	switch {
	case !r.Unchecked:
		return verdict
	case v.w.hasApprovers(): // there is no telling whose approval it needs
		return stricter(verdict, denial(policy.Write, r.Dir, ruleGitCommits))
	}
	return stricter(verdict, needsApproval(r.Dir, ruleGitCommits))
}

func (v *View) judgeGitFolder(r repoChange) (verdict policy.Verdict) {
	// A new HEAD makes git use the configuration and the hooks that are beside it.
	if config := join(r.Dir, "config"); r.Update.Creates() && !v.w.allowsGit(config) {
		verdict = needsApproval(config, ruleGit)
	}
	for _, rel := range r.Update.Paths() {
		name := join(r.Dir, rel)
		own := v.judge(policy.Write, name)
		if strings.HasPrefix(rules.Fold(rel), "refs/replace/") && !v.w.allowsGit(name) {
			own = stricter(own, needsApproval(name, ruleGitReplace))
		}
		verdict = stricter(verdict, own)
	}
	return verdict
}

// gitRefusal returns [Staged.Refusal] for a git operation with a denied write. Commands
// such as `git stash -u` remove every untracked file, including those that the rules protect.
func gitRefusal(denied policy.Verdict, repos []repoChange) string {
	const why = "a git operation applies whole or not at all"
	if denied.Rule == ruleGitHidden || denied.Rule == RulePlan || slices.ContainsFunc(repos, func(r repoChange) bool { return within(denied.Path, r.Dir) }) {
		return why
	}
	if slices.ContainsFunc(repos, func(r repoChange) bool { return slices.Contains(r.Committed, denied.Path) }) {
		return why + " (a new commit changes the denied file: leave that change out, or ask the user to run the command)"
	}
	return why + " (if the denied file is untracked, commit it or have git ignore it)"
}

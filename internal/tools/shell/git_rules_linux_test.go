package shell

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

const (
	// deployments has a branch "release" that changes one file in deploy and adds another.
	deployments = `mkdir deploy; echo 0 > deploy/app; echo a > a; git add -A; git commit -qm first
echo 1 > deploy/app; git commit -qam second
git checkout -qb release; echo 2 > deploy/app; echo db > deploy/db; git add -A; git commit -qm release
git checkout -q main; echo b >> a; git commit -qam third`
	scale, unscale = "echo 99 > deploy/app; ", "; echo 1 > deploy/app"
)

func TestCommitsNeedTheApproversOfTheirPaths(t *testing.T) {
	testenv.SkipIfShort(t, "runs git many times")
	guarded := rule(policy.Interrupt, policy.Write, "/**/deploy/**")
	guarded.Approvers = &policy.Approvers{Users: []string{"ana"}}
	r := newRepo(t, deployments, guarded)
	inDeploy := func(c workspace.Change) bool { return strings.Contains(c.Path, "deploy") }
	const tree = "$(git write-tree)"
	for _, line := range []string{
		scale + "git commit -qam scale" + unscale,
		scale + "git commit -qa --amend -m scale" + unscale,
		scale + "git commit -qam up" + unscale + "; git commit -qam down",
		scale + "git stash -q",
		scale + "git add -A; git commit-tree -p HEAD -m loose " + tree + "; git reset -q --hard",
		scale + "git add -A; git update-ref refs/heads/new $(git commit-tree -p HEAD -p release -m merge " + tree + "); git reset -q --hard",
		"echo 0 > deploy/app; git commit -qam back" + unscale,
		"git rm -q --cached deploy/app; git commit -qm gone",
		"git checkout -q release; git rm -q deploy/db; git commit -qm gone; git checkout -q main",
		"git rm -qr --cached deploy; git update-ref HEAD $(git commit-tree -m root " + tree + ")",
		"git update-ref HEAD $(git commit-tree -p HEAD~2 -p HEAD -m back HEAD~2^{tree})",
	} {
		set := r.hold(line)
		required, err := r.SetRequirements(t.Context(), set)
		if err != nil || len(required) != 1 || slices.ContainsFunc(set.Preview, inDeploy) {
			t.Errorf("%s: %+v needs %+v, %v", line, set.Preview, required, err)
		}
		if _, ok := errors.AsType[*gate.DeniedError](r.Apply(t.Context(), set, false, gatetest.Journal{})); !ok {
			t.Fatalf("%s: it was not refused without approval", line)
		}
	}
	set := r.do(scale + "git commit -qam scale" + unscale)
	r.shows("git show HEAD:deploy/app; cat deploy/app", "99\n1")
	if required, err := r.SetRequirements(t.Context(), r.inverse(set)); err != nil || len(required) != 1 {
		t.Errorf("the undo needs %+v, %v", required, err)
	}
}

func TestCommitsToDeniedPaths(t *testing.T) {
	testenv.SkipIfShort(t, "runs git many times")
	r := newRepo(t, deployments, rule(policy.Deny, policy.Write, "/ws/deploy/**"))
	before := r.state()
	o := r.try("echo c >> a; git add a; git update-index --cacheinfo 100644,$(echo 99 | git hash-object -w --stdin),deploy/app; git commit -qm scale")
	if o.staged.Verdict.Mode != policy.Deny || o.staged.Verdict.Path != "/ws/deploy/app" || !strings.Contains(o.staged.Refusal, "a new commit") || r.state() != before {
		t.Errorf("%v, %+v\n%s", o.err, o.staged, o.text)
	}
	for _, step := range []struct{ user, agent string }{
		{"", "git checkout -qb picked; git cherry-pick release; git checkout -q main"},
		{"", "git checkout -qb merged; git merge -q -m both release; git checkout -q main"},
		{"", "git rebase -q main release; git checkout -q main"},
		{"echo mine > deploy/app", "git commit -qam mine"},
		{"", "git commit -q --amend -m better"},
		{"", "echo c >> a; git stash -q"},
		{"rm deploy/app", "git commit -qam gone"},
	} {
		r.host(step.user)
		if o := r.try("set -e; " + step.agent); o.err != nil || o.code != 0 || o.staged.Verdict.Mode != policy.Allow || len(o.staged.Set.Git) == 0 {
			t.Errorf("%s: %v, %+v\n%s", step.agent, o.err, o.staged.Verdict, o.text)
		}
	}
}

func TestCommitWithTooManyPathsToCheck(t *testing.T) {
	testenv.SkipIfShort(t, "judges 100,000 paths")
	const line = `files=$(seq 320 | sed "s/^/100644 blob $(git rev-parse HEAD:a)\t/" | git mktree)
git branch wide $(git commit-tree -m wide $(seq 320 | sed "s/^/040000 tree $files\t/" | git mktree))`
	guarded := rule(policy.Interrupt, policy.Write, "/ws/deploy/**")
	for want, approvers := range map[policy.Mode]*policy.Approvers{policy.Interrupt: nil, policy.Deny: {Users: []string{"ana"}}} {
		guarded.Approvers = approvers
		if o := newRepo(t, deployments, guarded).try(line); o.staged.Verdict.Mode != want || !strings.Contains(o.staged.Verdict.Rule, "too large") {
			t.Errorf("want %v: %v, %+v\n%s", want, o.err, o.staged.Verdict, o.text)
		}
	}
}

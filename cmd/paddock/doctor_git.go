package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/gate/gitrepo"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// checkGit says whether git will work in the sandbox, for each repository that a disk mount lies in.
func (d *doctor) checkGit(ctx context.Context, agent *paddock.Agent) {
	if configured := d.file.Sandbox(""); configured == nil || configured.Unconfined {
		return
	}
	if err := missingGit(d.tier, agent.Info().Tools); err != nil {
		d.print("warn", "git", "git will not work: "+err.Error())
		return
	}
	checked := map[string]bool{}
	for _, mount := range agent.Info().Mounts {
		if mount.HostDir == "" {
			continue
		}
		repo, found := gitrepo.Find(mount.HostDir)
		if _, err := os.Lstat(filepath.Join(mount.HostDir, "HEAD")); err == nil {
			continue // the mount is the git folder of another
		}
		if !found || checked[repo.Common] {
			continue
		}
		checked[repo.Common] = true
		if err := gitProblem(ctx, agent, repo); err != nil {
			d.print("warn", "git", "git will not work in "+mount.Path+": "+err.Error())
		} else {
			d.report("git", "works in "+mount.Path, nil)
		}
	}
	if len(checked) == 0 {
		d.print("warn", "git", "no mount holds a repository, so git will not work until you run git init")
	}
}

// missingGit says why an agent with these tools cannot start git at all, or returns nil.
func missingGit(tier executor.Description, offered []string) error {
	switch _, err := exec.LookPath("git"); {
	case tier.Tier == "" || !slices.Contains(offered, tools.Execute):
		return errors.New("the agent cannot run commands")
	case tier.ImageLacksGit:
		return errors.New("the image has no git on its PATH: set sandbox.image to one that has")
	case tier.Tier != sandbox.Container && err != nil:
		return errors.New("it is not on the PATH: install it")
	}
	return nil
}

func isBelowMount(host string, mount paddock.MountInfo) bool {
	rel, err := filepath.Rel(mount.HostDir, host)
	return mount.HostDir != "" && err == nil && filepath.IsLocal(rel)
}

// mountedAt returns the workspace path of a host path, or "" if no mount holds it.
func mountedAt(agent *paddock.Agent, host string) string {
	if resolved, err := filepath.EvalSymlinks(host); err == nil {
		host = resolved
	}
	for _, mount := range agent.Info().Mounts {
		if rel, _ := filepath.Rel(mount.HostDir, host); isBelowMount(host, mount) {
			return path.Join(mount.Path, filepath.ToSlash(rel))
		}
	}
	return ""
}

func gitProblem(ctx context.Context, agent *paddock.Agent, repo gitrepo.Location) error {
	gitDir := mountedAt(agent, repo.Common)
	switch {
	case mountedAt(agent, repo.Top) == "":
		return fmt.Errorf("it is part of the repository in %s: mount that instead, with sandbox.workdir below it, as paddock init does", repo.Top)
	case gitDir == "":
		return fmt.Errorf("its git folder is outside the mounts: mount %s too, as paddock init does", repo.Common)
	}
	files, err := agent.Workspace(ctx, "", "")
	if err != nil {
		return err
	}
	defer files.Close()
	for _, op := range []policy.Op{policy.Read, policy.Write} {
		if verdict, err := files.Explain(ctx, op, gitDir+"/HEAD"); err != nil {
			return err
		} else if verdict.Mode == policy.Deny {
			return fmt.Errorf("commands may not %v %s, by %s: remove that rule to allow git", op, gitDir, verdict.Rule)
		}
	}
	format, err := gitrepo.Supported(repo.Common)
	if err != nil {
		return err
	}
	index, err := os.ReadFile(filepath.Join(repo.GitDir, "index"))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err == nil {
		_, err = gitrepo.ParseIndex(index, format)
	}
	return err
}

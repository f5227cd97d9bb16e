package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/server"
	"github.com/paddock/paddock/store"
)

const (
	logPrompt    = "Read the deploy log."
	commitPrompt = "Commit the release notes."
)

// Release returns the agent that shows a masked secret and a held commit, with its
// introduction. It creates its project in dir. If model is nil, the agent plays a script.
//
// Without git or a sandbox, the introduction says that the commit is skipped, and why.
func Release(ctx context.Context, dir string, model llm.Model, db *store.Store) (*paddock.Agent, server.Intro, error) {
	intro := server.Intro{
		Description: "Looks after a repository whose log has leaked a token. It sees a mask in place of the token, and its commits wait for you.",
		Prompts:     []string{logPrompt, commitPrompt},
	}
	if err := writeProject(dir); err != nil {
		return nil, intro, err
	}
	if model == nil {
		model = releaseScript()
	}
	cfg := paddock.Config{
		Name: "release", Model: model, Store: db, SystemPrompt: "You prepare this project's releases.",
		Mounts: []backend.Mount{{Path: "/workspace", Backend: backend.Disk(dir)}},
		Permissions: []policy.Rule{
			{Ops: policy.Read | policy.Write, Paths: []string{"/**/.env"}, Mode: policy.Deny},
			{Ops: policy.Write, Paths: []string{"/workspace/**"}, Mode: policy.Interrupt},
		},
	}
	lacks := "git does not work on this machine"
	if initRepository(ctx, dir) == nil {
		cfg.Sandbox, lacks = &sandbox.Config{Workdir: "/workspace"}, "the sandbox cannot start on this machine"
	}
	agent, err := paddock.New(cfg)
	if err == nil && !slices.Contains(agent.Info().Tools, "execute") {
		intro.Description = "Looks after a project whose log has leaked a token, and sees a mask in its place. " +
			"The tour skips the held commit, because " + lacks + "."
		intro.Prompts = intro.Prompts[:1]
	}
	return agent, intro, err
}

func writeProject(dir string) error {
	token := "tok_" + rand.Text()
	err := os.MkdirAll(dir, 0o700)
	for name, content := range map[string]string{
		".env":         "DEPLOY_TOKEN=" + token + "\n",
		".gitignore":   ".env\n*.log\n",
		"CHANGELOG.md": "# Changes\n\n- 1.0: The shop opens.\n",
		"deploy.log":   "09:14:02 uploading shop-1.0.tar\n09:14:03 signed in with " + token + "\n09:14:09 deployed\n",
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return err
}

func initRepository(ctx context.Context, dir string) error {
	// The user's own settings could sign the commit, run hooks or point git at another repository.
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") })
	env = append(env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	for _, args := range [][]string{
		{"init", "-b", "main"}, {"config", "user.name", "Demo"}, {"config", "user.email", "demo@example.com"},
		{"add", "."}, {"commit", "-m", "Open the shop"},
	} {
		git := exec.CommandContext(ctx, "git", args...)
		git.Dir, git.Env = dir, env
		if err := git.Run(); err != nil {
			return err
		}
	}
	return nil
}

func releaseScript() llm.Model {
	const pace = 25 * time.Millisecond
	call := func(name, arg, value string) []script.Call {
		return []script.Call{{Name: name, Args: map[string]any{arg: value}}}
	}
	return script.Choose(
		script.Script{When: "commit", Steps: []script.Step{
			{
				Text: "I'll add the note and commit it. The command runs in the sandbox, and what it did then waits for you.", WordDelay: pace,
				Calls: call("execute", "command", `echo '- 1.1: Discounts are right.' >> CHANGELOG.md && git commit -am 'Add the notes for 1.1'`),
			},
			{
				Text: "The command's result is above. **Changes** shows what it did, and can undo a commit too.", WordDelay: pace,
				IfFailed: &script.Step{Text: "Nothing was committed."},
			},
		}},
		script.Script{Steps: []script.Step{
			{Calls: call("read_file", "file_path", "/workspace/deploy.log")},
			{
				Text: "I may read `/workspace/deploy.log`, but it quotes a token from `.env`, which I may not. So I was given a mask in its place.", WordDelay: pace,
				IfFailed: &script.Step{Text: "I could not read the log."},
			},
		}},
	)
}

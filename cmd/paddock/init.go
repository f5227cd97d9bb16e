package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/cmd/paddock/internal/project"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/agentfiles"
)

const memoryFile = "AGENTS.md"

func newInitCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "init", Short: "Write a paddock.yaml and an AGENTS.md for this folder", Args: exactArgs(0),
		Long: `Write a paddock.yaml and an AGENTS.md for this folder, based on its language,
tests, build folders and secrets, and on the files of Claude Code, Codex and Deep
Agents. Nothing is run, and no file is overwritten.`,
		RunE: func(*cobra.Command, []string) error { return a.initProject() },
	}
	cmd.Flags().StringVar(&a.modelFlag, "model", "", "the model, as `PROVIDER:NAME` (default: that of the personal or managed file, or else chosen by which API key is set)")
	return cmd
}

func (a *app) initProject() error {
	if containsHome(".") {
		return usageErrorf("the agent would be able to read all of your home folder: run paddock init in a project's folder")
	}
	inherited, err := config.DefaultModel()
	if err != nil {
		return err
	}
	model := cmp.Or(a.modelFlag, inherited, defaultModel())
	found, err := project.Inspect(".")
	if err != nil {
		return err
	}
	mounted, note, err := a.chooseMounts(found)
	if err != nil {
		return err
	}
	if err := found.Adopt("."); err != nil {
		return err
	}
	settings, settingsErr := found.Config(model, mounted.workspace, mounted.git)
	instructions, instructionsErr := found.Instructions()
	if err := errors.Join(settingsErr, instructionsErr); err != nil {
		return err
	}

	if a.modelFlag == "" && inherited != "" { // naming it would lose its other settings
		settings = bytes.Replace(settings, []byte("\nmodel: "), []byte("\n# The model comes from the personal or managed file. To choose another:\n# model: "), 1)
	}
	if err := createFile(a.configFlag, settings); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists and was not changed: edit it, or move it away to start over", a.configFlag)
	} else if err != nil {
		return err
	}
	file, err := a.loadConfig()
	if mistake, ok := errors.AsType[*config.Error](err); ok {
		err = usageErrorf("nothing was written: %w", mistake.Err)
	}
	if err != nil {
		return errors.Join(err, os.Remove(a.configFlag))
	}
	fmt.Fprintln(a.stdout, "Wrote", term.Line(a.configFlag))
	// What other agents' files would start has not been read by the user, as init's own settings need not be.
	startsPrograms := slices.ContainsFunc(file.Outside(), func(s config.Setting) bool {
		folder, _ := strconv.Unquote(s.Value)
		return strings.HasPrefix(s.Key, "mcp_servers") || strings.HasPrefix(s.Key, "hooks") ||
			strings.HasPrefix(s.Key, "subagent_files") && !agentfiles.Within(found.Others.Top, folder)
	})
	if !startsPrograms {
		if err := file.Trust(); err != nil {
			a.warn(err.Error())
		}
	}
	others, taken := found.Others, takenImports(file)
	for _, fact := range []struct {
		label string
		items []string
	}{
		{"model", []string{model}}, {"project", found.Languages}, {"tests", found.Tests},
		{"memory", slices.DeleteFunc(slices.Clone(others.Memory), func(name string) bool { return len(others.Memory) == 1 && path.Base(name) == memoryFile })},
		{"skills", others.Skills}, {"commands", others.Commands}, {"subagents", taken["subagent"]}, {"MCP servers", taken["MCP server"]},
		{"rules and hooks from", others.Settings}, {"deny and ask rules from", taken["deny and ask"]},
		{"denied", append([]string{".env files", "secrets/"}, found.Secrets...)}, {"denied in other packages", found.OtherSecrets},
		{"test keys left readable", found.Fixtures},
	} {
		if len(fact.items) > 0 {
			fmt.Fprintf(a.stdout, "  %s: %s\n", fact.label, term.Line(term.Clip(strings.Join(fact.items, ", "), 200)))
		}
	}
	for _, line := range note {
		fmt.Fprintln(a.stdout, "  git:", term.Line(line))
	}
	if err := a.reportNotTaken(others, file); err != nil {
		return err
	}
	switch err := createFile(memoryFile, instructions); {
	case errors.Is(err, fs.ErrExist):
		fmt.Fprintf(a.stdout, "Kept %s, which the agent reads on every run\n", memoryFile)
	case err != nil:
		return err
	default:
		fmt.Fprintln(a.stdout, "Wrote", memoryFile)
	}
	if a.modelFlag == "" && strings.HasPrefix(model, "azure:") {
		fmt.Fprintln(a.stdout, "\nIf your Azure deployment has another name, put it after azure: in", term.Line(a.configFlag))
	}
	if _, err := file.Model(""); err != nil {
		fmt.Fprintln(a.stdout, "\nBefore the first run:", term.Line(err.Error()))
	}
	if startsPrograms && !file.Trusted() {
		fmt.Fprintln(a.stdout, "\nNo hook or MCP server starts until you have read them, and run:", a.trustCommand())
	}
	fmt.Fprintln(a.stdout, "\nNext: paddock doctor --ask, then paddock chat or paddock run \"Explain this project\"")
	return nil
}

// initMounts holds the folders that init mounts, as the configuration names them.
type initMounts struct{ workspace, git string }

// chooseMounts mounts as much as git needs. The notes tell the user of anything beyond the project's folder.
func (a *app) chooseMounts(found *project.Project) (mounted initMounts, notes []string, err error) {
	here, err := os.Getwd()
	if err != nil {
		return mounted, nil, err
	}
	resolved, err := filepath.EvalSymlinks(here)
	if err != nil {
		return mounted, nil, err
	}
	repo := project.FindRepository(resolved)
	if repo.Top != "" && containsHome(repo.Top) {
		repo, notes = project.Repository{}, []string{"will not work, since the repository in " + repo.Top + " holds your home folder and was not mounted"}
	}
	name := func(dir string) (string, error) {
		if here != resolved && dir != "." { // ".." would be ambiguous
			return filepath.ToSlash(dir), nil
		}
		return relativeTo(a.configFlag, dir)
	}
	if mounted.workspace, err = name(cmp.Or(repo.Top, ".")); repo.Top != "" {
		notes = append(notes, "mounted the whole repository, "+repo.Top+". The agent works in "+repo.Package+", and can read the other packages")
	}
	if repo.GitDir != "" && err == nil {
		mounted.git, err = name(repo.GitDir)
		notes = append(notes, "mounted "+repo.GitDir+" as /git. The agent can read the history of all its branches")
	}
	return mounted, notes, errors.Join(err, found.Mount(repo))
}

// suggestedModels pairs a current model of each provider with the variables that
// show that the user has that provider. The first that applies is chosen.
var suggestedModels = []struct {
	name      string
	variables []string
}{
	{"anthropic:claude-sonnet-5-5", []string{"ANTHROPIC_API_KEY"}},
	{"openai:gpt-6.2-sol", []string{"OPENAI_API_KEY"}},
	{"gemini:gemini-3.8-flash", []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}},
	{"azure:gpt-6.2-sol", []string{"AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"}},
	{"bedrock:global.anthropic.claude-sonnet-5-5", []string{"AWS_BEARER_TOKEN_BEDROCK"}},
	{"vertex:claude-sonnet-5-5", []string{"ANTHROPIC_VERTEX_PROJECT_ID"}},
	// A cloud's general credentials come last, as they may be set for other work.
	{"vertex:gemini-3.8-flash", []string{"GOOGLE_CLOUD_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS"}},
	{"bedrock:global.anthropic.claude-sonnet-5-5", []string{"AWS_ACCESS_KEY_ID", "AWS_PROFILE"}},
}

// defaultModel picks a provider according to which key is set.
func defaultModel() string {
	for _, model := range suggestedModels {
		if slices.ContainsFunc(model.variables, func(name string) bool { return strings.TrimSpace(os.Getenv(name)) != "" }) {
			return model.name
		}
	}
	return suggestedModels[0].name
}

// containsHome reports whether dir is the user's home folder or one above it.
func containsHome(dir string) bool {
	home, homeErr := os.UserHomeDir()
	here, err := os.Stat(dir)
	for ; homeErr == nil && err == nil; home = filepath.Dir(home) {
		if info, err := os.Stat(home); err == nil && os.SameFile(info, here) {
			return true
		}
		if home == filepath.Dir(home) {
			break
		}
	}
	return false
}

// relativeTo returns the path of dir relative to the folder that contains file.
func relativeTo(file, dir string) (string, error) {
	from, fromErr := filepath.Abs(filepath.Dir(file))
	to, toErr := filepath.Abs(dir)
	if err := errors.Join(fromErr, toErr); err != nil {
		return "", err
	}
	relative, err := filepath.Rel(from, to)
	return filepath.ToSlash(relative), err
}

// createFile writes a new file. It fails if name exists, even as a symbolic link.
func createFile(name string, content []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

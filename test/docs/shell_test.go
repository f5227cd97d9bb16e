//go:build linux

package docs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/sandbox"
)

const (
	paused     = 3 // the exit status
	twoReports = "File two reports"
)

var postgresURL = regexp.MustCompile(`'?postgres://[^\s']+'?`)

// A reader runs the manual's commands in a temporary folder. It also does what the
// prose around them says: it answers approvals, opens the web UI and exits the chat.
type reader struct {
	*testing.T
	home string
	env  []string
}

func newReader(t *testing.T, bin string) *reader {
	report := func(name string) script.Call {
		return script.Call{Name: "write_file", Args: map[string]any{"file_path": "/workspace/" + name, "content": "Clear.\n"}}
	}
	provider := providertest.Start(t, providertest.Config{API: providertest.Anthropic, Model: script.Choose(
		script.Script{When: twoReports, Steps: []script.Step{{Calls: []script.Call{report("a.md"), report("b.md")}}, {Text: "Filed."}}},
		script.Script{When: "File a report", Steps: []script.Step{{Calls: []script.Call{report("a.md")}}, {Text: "Filed."}}},
		script.Script{Steps: []script.Step{{Text: "Nothing to add."}}},
	)})
	r := &reader{T: t, home: t.TempDir()}
	r.env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PADDOCK_") })
	r.env = append(r.env, "ANTHROPIC_BASE_URL="+provider.URL, "ANTHROPIC_API_KEY=any", "TERM=xterm",
		"XDG_CONFIG_HOME="+t.TempDir(), "GOFLAGS="+os.Getenv("GOFLAGS")+" "+testenv.NoManagedFile,
		"XDG_STATE_HOME="+t.TempDir(), "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"))
	check(t, os.CopyFS(filepath.Join(r.home, "examples"), os.DirFS(filepath.Join(root, "examples"))))
	for _, project := range []string{"project", "your-project"} {
		write(t, filepath.Join(r.home, project, "go.mod"), "module example\n")
		write(t, filepath.Join(r.home, project, "example.go"), "package example\n")
	}
	return r
}

// runScript runs a shell script in a folder, and fails the test if any command fails.
func (r *reader) runScript(dir, text string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	check(r.T, err)
	out := r.Output()
	shell, err := interp.New(interp.Dir(dir), interp.Env(expand.ListEnviron(r.env...)), interp.Params("-e", "-o", "pipefail"),
		interp.StdIO(nil, out, out), interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return r.run }))
	check(r.T, err)
	check(r.T, shell.Run(r.Context(), file))
}

// inProject returns a project that has a configuration, a thread and a change.
func (r *reader) inProject() string {
	dir := filepath.Join(r.home, "project")
	write(r.T, filepath.Join(dir, "policy.txt"), theBlock(r.T, "", "# operation").text)
	r.runScript(dir, "paddock init; paddock run Hello")
	return dir
}

func (r *reader) command(ctx context.Context, args ...string) *exec.Cmd {
	shell := interp.HandlerCtx(ctx)
	program, err := interp.LookPathDir(shell.Dir, shell.Env, args[0])
	if err != nil {
		program = args[0] // starting it reports the error
	}
	cmd := exec.CommandContext(ctx, program, args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = shell.Dir, shell.Stdin, shell.Stdout, shell.Stderr
	if args[0] == "go" {
		cmd.Dir = root
	}
	for name, variable := range shell.Env.Each {
		if variable.Exported {
			cmd.Env = append(cmd.Env, name+"="+variable.String())
		}
	}
	return cmd
}

func (r *reader) run(ctx context.Context, args []string) error {
	line := strings.Join(args, " ")
	r.Log("$", line)
	switch {
	case line == "go test ./...": // running it here would recurse, so check that CI runs it
		if ci, err := os.ReadFile(filepath.Join(root, ".ci/run")); err != nil || !strings.Contains(string(ci), "\n"+line) {
			return errors.Join(errors.New(".ci/run does not run "+line), err)
		}
		return nil
	case strings.Contains(line, "paddock demo"), strings.HasPrefix(line, "paddock serve"):
		return serve(r.command(ctx, append(args, "--addr", "127.0.0.1:0")...), getWebUI)
	case strings.HasPrefix(line, "paddock chat"):
		return chat(r.command(ctx, args...))
	case strings.HasPrefix(line, "paddock exec"):
		return r.execAndApprove(ctx, args)
	case strings.HasPrefix(line, "paddock resume"):
		if err := r.command(ctx, "paddock", "run", "--thread", args[2], twoReports).Run(); exitStatus(err) != paused {
			return errors.Join(errors.New("the thread did not pause"), err)
		}
		defer os.Remove(filepath.Join(interp.HandlerCtx(ctx).Dir, "a.md"))
		defer os.Remove(filepath.Join(interp.HandlerCtx(ctx).Dir, "b.md"))
	}
	err := r.command(ctx, args...).Run()
	for thread := slices.Index(args, "--thread"); thread > 0 && exitStatus(err) == paused; {
		err = r.command(ctx, "paddock", "resume", args[thread+1], "--approve").Run()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	return nil
}

var resumeHint = regexp.MustCompile(`paddock resume (\S+) --approve`)

// execAndApprove runs `paddock exec`, and approves its writes if they are held.
func (r *reader) execAndApprove(ctx context.Context, args []string) error {
	var said strings.Builder
	cmd := r.command(ctx, args...)
	cmd.Stderr = io.MultiWriter(cmd.Stderr, &said)
	err := cmd.Run()
	if hint := resumeHint.FindStringSubmatch(said.String()); hint != nil && exitStatus(err) == paused {
		return r.command(ctx, "paddock", "resume", hint[1], "--approve").Run()
	}
	return err
}

func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}

func TestCommandsRun(t *testing.T) {
	testenv.SkipIfShort(t, "builds the command and runs every shell block")
	bin := t.TempDir()
	first := newReader(t, bin)
	first.runScript(first.home, "go install ./cmd/paddock")

	for _, b := range blocks(t, "sh") {
		t.Run(b.place, func(t *testing.T) {
			r := newReader(t, bin)
			dir := r.home
			if !strings.Contains(b.text, "cd ") {
				dir = r.inProject()
			}
			if strings.Contains(b.text, "git ") {
				testenv.Program(t, "git")
				r.runScript(dir, "git init -q; git add .; echo >>go.mod")
			}
			if strings.Contains(b.text, "paddock exec") {
				if _, err := sandbox.Probe(t.Context(), sandbox.Config{}); err != nil {
					testenv.Missing(t, err.Error())
				}
			}
			if strings.Contains(b.text, "paddock undo ID") {
				r.runScript(dir, `paddock run --thread ID "File a report"; paddock run --thread ID "`+twoReports+`"`)
			}
			if postgresURL.MatchString(b.text) {
				b.text = postgresURL.ReplaceAllLiteralString(b.text, "'"+pgtest.URL(t)+"'")
			}
			r.runScript(dir, b.text)
		})
	}

	t.Run("the JavaScript client", func(t *testing.T) {
		node := testenv.Program(t, "node")
		sdk, err := filepath.Abs("../clients/node_modules/sdk-1.17")
		check(t, err)
		if _, err := os.Stat(sdk); err != nil {
			testenv.Missing(t, "run `make test-clients` to install the SDK")
		}
		r := newReader(t, bin)
		dir := filepath.Join(r.home, "project")
		modules := filepath.Join(r.home, "node_modules", "@langchain")
		check(t, os.MkdirAll(modules, 0o755))
		check(t, os.Symlink(sdk, filepath.Join(modules, "langgraph-sdk")))
		write(t, filepath.Join(dir, "paddock.yaml"), "model: anthropic:claude-sonnet-4-6\nmounts: {/workspace: {disk: .}}\ninterrupt_on: {write_file: true}\n")

		server := exec.CommandContext(t.Context(), filepath.Join(bin, "paddock"), "serve", "--addr", "127.0.0.1:0")
		server.Dir, server.Env = dir, r.env
		source := theBlock(t, "js", "").text
		check(t, serve(server, func(url string) error {
			client := exec.CommandContext(t.Context(), node, "--input-type=module", "-e", strings.ReplaceAll(source, "http://127.0.0.1:2024", url))
			client.Dir, client.Stdout, client.Stderr = r.home, t.Output(), t.Output()
			return client.Run()
		}))
		read(t, filepath.Join(dir, "a.md"))
	})
}

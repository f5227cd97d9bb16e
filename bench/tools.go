package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/bench/internal/work"
)

// A toolBenchmark makes the paddock command call one tool repeatedly, and runs a
// peer program before each call. The model server times each call, from the reply
// that makes it to the request that brings its result, which is a whole step.
type toolBenchmark struct {
	config, path string // the command's YAML and PATH
	tool, args   string
	peer         func() *exec.Cmd
	// check compares the tool's result with the peer's output.
	check func(ours, theirs string) error
}

// timeTool returns the milliseconds that each tool call and each run of the peer took.
func (b *bench) timeTool(spec toolBenchmark, calls int) (ours, theirs []float64, err error) {
	var peer processResult
	var replied time.Time
	server := serveModel(func(req request) (_ *toolCall, err error) {
		if callID, result := req.last(); callID != "" {
			ours, theirs = append(ours, work.Millis(req.arrived.Sub(replied))), append(theirs, peer.wallMS)
			if err := spec.check(result, peer.output); err != nil || len(ours) == calls {
				return nil, err
			}
		}
		peer, err = execute(spec.peer())
		replied = time.Now()
		return &toolCall{fmt.Sprint("call_", len(ours)), spec.tool, spec.args}, err
	})
	defer server.Close()
	in, err := b.newProject(server.baseURL(), rulesYAML+spec.config)
	if err != nil {
		return nil, nil, err
	}
	// Something for the sandbox to hide.
	if err := os.WriteFile(filepath.Join(in.dir, ".env"), nil, 0o600); err != nil {
		return nil, nil, err
	}
	cmd, err := b.paddockIn(in, "run", "Go on.")
	if err != nil {
		return nil, nil, err
	}
	cmd.Env = append(cmd.Env, "PATH="+spec.path)
	if _, err = execute(cmd); err == nil && len(ours) != calls {
		err = fmt.Errorf("%s was called %d times of %d", spec.tool, len(ours), calls)
	}
	return ours, theirs, err
}

func grep(b *bench) ([]row, error) {
	const pattern = "ErrDeadlineExceeded"
	goroot, err := b.runHelper(".", "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	source := filepath.Join(goroot, "src")
	spec := toolBenchmark{
		config: fmt.Sprintf("mounts: {/workspace: {disk: %q, read_only: true}}\n", source),
		path:   b.scratch, // so that Paddock cannot find ripgrep
		tool:   "grep", args: `{"path":"/workspace","pattern":"` + pattern + `","output_mode":"content"}`,
		peer: func() *exec.Cmd {
			cmd := exec.CommandContext(b.ctx, "rg", "-nF", "--hidden", "--no-config", "-g", "!.env", "-g", "!*.pem", "-g", "!/crypto/tls", pattern, ".")
			cmd.Dir = source
			return cmd
		},
		check: func(ours, theirs string) error {
			if got, want := strings.Count(ours, "\n  "), strings.Count(theirs, "\n"); got != want {
				return fmt.Errorf("grep found %d lines, and ripgrep %d: %.200q", got, want, ours)
			}
			return nil
		},
	}
	if _, err := execute(spec.peer()); err != nil { // fills the page cache
		return nil, err
	}
	var first, later, ripgrep []float64
	for range 7 {
		ours, theirs, err := b.timeTool(spec, 6)
		if err != nil {
			return nil, err
		}
		first, later, ripgrep = append(first, ours[0]), append(later, ours[1:]...), append(ripgrep, theirs...)
	}
	peer := figure{"ripgrep", median(ripgrep)}
	return []row{
		compare("`grep` of Go's source tree, with deny rules", "ms", []figure{{value: median(later)}, peer}).relativeToLowest(),
		compare("The same, as a process's first search", "ms", []figure{{value: median(first)}, peer}).relativeToLowest(),
	}, nil
}

func sandboxedTrue(b *bench) ([]row, error) {
	ours, theirs, err := b.timeTool(toolBenchmark{
		config: "mounts: {/workspace: {disk: .}}\nsandbox: {enabled: true}\nlimits: {repeats: 1000}\n",
		path:   os.Getenv("PATH"),
		tool:   "execute", args: `{"command":"true"}`,
		peer: func() *exec.Cmd {
			return exec.CommandContext(b.ctx, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true")
		},
		check: func(ours, _ string) error {
			if !strings.Contains(ours, "exit code 0") {
				return fmt.Errorf("the command did not succeed: %.200q", ours)
			}
			return nil
		},
	}, 101)
	if err != nil {
		return nil, err
	}
	return []row{compare("Sandboxed `true`", "ms", []figure{{value: median(ours)}, {"bubblewrap", median(theirs)}}).relativeToLowest()}, nil
}

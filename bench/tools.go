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

// A duel has the command call a tool over and over, with a run of a peer
// before each call. Ours is timed at the model server, from the reply that makes
// the call to the request that brings its result, so it is a whole step.
type duel struct {
	config, path string // the command's YAML and PATH
	tool, args   string
	peer         func() *exec.Cmd
	// agree checks our result against the peer's output.
	agree func(ours, theirs string) error
}

func (b *bench) fight(d duel, calls int) (ours, theirs []float64, err error) {
	var peer finished
	var replied time.Time
	server := serveModel(func(req request) (_ *toolCall, err error) {
		if callID, result := req.last(); callID != "" {
			ours, theirs = append(ours, work.Millis(req.arrived.Sub(replied))), append(theirs, peer.wallMS)
			if err := d.agree(result, peer.output); err != nil || len(ours) == calls {
				return nil, err
			}
		}
		peer, err = execute(d.peer())
		replied = time.Now()
		return &toolCall{fmt.Sprint("call_", len(ours)), d.tool, d.args}, err
	})
	defer server.Close()
	in, err := b.newProject(server.baseURL(), rulesYAML+d.config)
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
	cmd.Env = append(cmd.Env, "PATH="+d.path)
	if _, err = execute(cmd); err == nil && len(ours) != calls {
		err = fmt.Errorf("%s was called %d times of %d", d.tool, len(ours), calls)
	}
	return ours, theirs, err
}

func grep(b *bench) ([]row, error) {
	const pattern = "ErrDeadlineExceeded"
	goroot, err := b.tool(".", "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	source := filepath.Join(goroot, "src")
	d := duel{
		config: fmt.Sprintf("mounts: {/workspace: {disk: %q, read_only: true}}\n", source),
		path:   b.scratch, // where no ripgrep is
		tool:   "grep", args: `{"path":"/workspace","pattern":"` + pattern + `","output_mode":"content"}`,
		peer: func() *exec.Cmd {
			cmd := exec.CommandContext(b.ctx, "rg", "-nF", "--hidden", "--no-config", "-g", "!.env", "-g", "!*.pem", "-g", "!/crypto/tls", pattern, ".")
			cmd.Dir = source
			return cmd
		},
		agree: func(ours, theirs string) error {
			if got, want := strings.Count(ours, "\n  "), strings.Count(theirs, "\n"); got != want {
				return fmt.Errorf("grep found %d lines, and ripgrep %d: %.200q", got, want, ours)
			}
			return nil
		},
	}
	if _, err := execute(d.peer()); err != nil { // fills the page cache
		return nil, err
	}
	var first, later, ripgrep []float64
	for range 7 {
		ours, theirs, err := b.fight(d, 6)
		if err != nil {
			return nil, err
		}
		first, later, ripgrep = append(first, ours[0]), append(later, ours[1:]...), append(ripgrep, theirs...)
	}
	peer := figure{"ripgrep", median(ripgrep)}
	return []row{
		compare("`grep` of Go's source tree, with deny rules", "ms", []figure{{value: median(later)}, peer}).within(1.25),
		compare("The same, as a process's first search", "ms", []figure{{value: median(first)}, peer}).within(1.25),
	}, nil
}

func sandboxedTrue(b *bench) ([]row, error) {
	ours, theirs, err := b.fight(duel{
		config: "mounts: {/workspace: {disk: .}}\nsandbox: {enabled: true}\n",
		path:   os.Getenv("PATH"),
		tool:   "execute", args: `{"command":"true"}`,
		peer: func() *exec.Cmd {
			return exec.CommandContext(b.ctx, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true")
		},
		agree: func(ours, _ string) error {
			if !strings.Contains(ours, "exit code 0") {
				return fmt.Errorf("the command did not succeed: %.200q", ours)
			}
			return nil
		},
	}, 101)
	if err != nil {
		return nil, err
	}
	return []row{compare("Sandboxed `true`", "ms", []figure{{value: median(ours)}, {"bubblewrap", median(theirs)}}).within(3)}, nil
}

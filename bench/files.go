package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/bench/internal/work"
)

// A commandBenchmark runs a shell command in the sandbox, and its counterpart on the
// host. Each side has a folder of its own.
type commandBenchmark struct {
	prepare      func(dir string) error // fills a side's folder
	ours, theirs string
	calls        int                    // how often each side runs its command
	check        func(dir string) error // examines a side's folder at the end
}

// commandTimes holds the milliseconds that each command took, and Paddock's peak memory.
type commandTimes struct {
	ours, theirs, peakMB []float64
}

// timeCommand adds one process's figures to times. Its first call, which copies the
// folder for the sandbox, counts for memory but is not timed.
func (b *bench) timeCommand(spec commandBenchmark, times *commandTimes) error {
	var (
		host    string
		paddock *exec.Cmd
		started = make(chan struct{})
		calls   int
		replied time.Time
	)
	call := func(line string) (*toolCall, error) {
		args, err := json.Marshal(object{"command": line})
		calls, replied = calls+1, time.Now()
		return &toolCall{fmt.Sprint("call_", calls), "execute", string(args)}, err
	}
	server := serveModel(func(req request) (*toolCall, error) {
		<-started
		switch _, result := req.last(); {
		case calls == 0:
			return call("true")
		case !strings.Contains(result, "exit code 0"):
			return nil, fmt.Errorf("the command did not succeed: %.200q", result)
		case calls > 1:
			times.ours = append(times.ours, work.Millis(req.arrived.Sub(replied)))
		}
		if calls > spec.calls {
			peak, err := work.MemoryKB(paddock.Process.Pid, "VmHWM")
			times.peakMB = append(times.peakMB, megabytes(peak))
			return nil, err
		}
		// Neither side pays for what the other has left to write.
		_, before := b.shell(host, "sync -f .")
		peer, err := b.shell(host, spec.theirs)
		_, after := b.shell(host, "sync -f .")
		if err := errors.Join(before, err, after); err != nil {
			return nil, err
		}
		times.theirs = append(times.theirs, peer.wallMS)
		return call(spec.ours)
	})
	defer server.Close()

	in, err := b.newProject(server.baseURL(), rulesYAML+"mounts: {/workspace: {disk: .}}\nsandbox: {enabled: true, timeout: 10m}\nlimits: {repeats: 100}\n")
	if err != nil {
		return err
	}
	defer os.RemoveAll(filepath.Dir(in.dir))
	host = filepath.Join(filepath.Dir(in.dir), "host")
	for _, dir := range []string{in.dir, host} {
		// The .env is something for the sandbox to hide.
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, ".env"), nil, 0o600), spec.prepare(dir)); err != nil {
			return err
		}
	}
	if paddock, err = b.paddockIn(in, "run", "Go on."); err != nil {
		return err
	}
	var output strings.Builder
	paddock.Stderr = &output
	if err := paddock.Start(); err != nil {
		return err
	}
	close(started)
	if err := paddock.Wait(); err != nil || calls <= spec.calls {
		return errors.Join(fmt.Errorf("paddock failed after %d calls: %s", calls, &output), err)
	}
	return errors.Join(spec.check(in.dir), spec.check(host))
}

// shell runs a line on the host, with the environment that Paddock gets.
func (b *bench) shell(dir, line string) (processResult, error) {
	cmd, err := b.command(program{"bash", func() ([]string, error) { return []string{"bash", "-ec", line}, nil }})
	if err != nil {
		return processResult{}, err
	}
	cmd.Dir = dir
	return execute(cmd)
}

func (b *bench) commandRounds(rounds int, spec commandBenchmark) (times commandTimes, err error) {
	for round := 0; round < rounds && err == nil; round++ {
		err = b.timeCommand(spec, &times)
	}
	return times, err
}

func (t commandTimes) row(what, peer string) row {
	return compare(what, "ms", []figure{{value: median(t.ours)}, {peer, median(t.theirs)}}).relativeToLowest()
}

const filesPerFolder = 100

// writeTree fills dir/tree with files of random bytes. No two are alike, so that
// Paddock has to store each.
func writeTree(dir string, files, size int) error {
	random, data := rand.NewChaCha8([32]byte{}), make([]byte, size)
	for i := range files {
		folder := filepath.Join(dir, "tree", fmt.Sprint(i/filesPerFolder))
		if i%filesPerFolder == 0 {
			if err := os.MkdirAll(folder, 0o755); err != nil {
				return err
			}
		}
		_, _ = random.Read(data) // it never fails
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".js")), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// treeHolds returns a check that dir/tree holds so many bytes.
func treeHolds(want float64) func(dir string) error {
	return func(dir string) error {
		got, err := storedBytes(filepath.Join(dir, "tree"))
		if got != want {
			return errors.Join(fmt.Errorf("%s holds %.0f bytes in place of %.0f", dir, got, want), err)
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
}

func writeFiles(b *bench) ([]row, error) {
	const files, size = 20_000, 4000
	line := fmt.Sprintf("for d in {1..%d}; do mkdir -p tree/$d; for f in {1..%d}; do printf %%%ds $d/$f > tree/$d/$f.js; done; done",
		files/filesPerFolder, filesPerFolder, size)
	times, err := b.commandRounds(5, commandBenchmark{
		prepare: func(string) error { return nil },
		ours:    line, theirs: line + "; sync -f .", calls: 1, check: treeHolds(files * size),
	})
	if err != nil {
		return nil, err
	}
	return []row{times.row("A command that writes 20,000 files of 4 kB, staged and applied", "the host")}, nil
}

func gitStatus(b *bench) ([]row, error) {
	const files, size = 20_000, 100
	times, err := b.commandRounds(1, commandBenchmark{
		prepare: func(dir string) error {
			if err := writeTree(dir, files, size); err != nil {
				return err
			}
			// Git rereads the files that are as new as its index.
			_, err := b.shell(dir, "sleep 1; git init -q; git add -A; git -c gc.auto=0 -c user.name=a -c user.email=a@example.com commit -qm first; git gc -q")
			return err
		},
		ours: "git status", theirs: "git status", calls: 21, check: treeHolds(files * size),
	})
	if err != nil {
		return nil, err
	}
	return []row{times.row("A later `git status` among 20,000 files", "the host")}, nil
}

func removeFiles(b *bench) ([]row, error) {
	times, err := b.commandRounds(1, commandBenchmark{
		prepare: func(dir string) error { return writeTree(dir, 200_000, 1000) },
		ours:    "rm -rf tree", theirs: "find tree -type f -exec cat {} + >/dev/null; rm -rf tree", calls: 1, check: treeHolds(0),
	})
	if err != nil {
		return nil, err
	}
	return []row{
		times.row("A command that removes 200,000 files of 1 kB", "reading and `rm -rf`"),
		{work: "The same, peak memory", unit: "MB", ours: median(times.peakMB)},
	}, nil
}

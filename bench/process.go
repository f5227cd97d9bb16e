package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/bench/internal/work"
)

// A processResult holds the output and the times of a process that has exited.
type processResult struct {
	output        string
	cpuMS, wallMS float64
}

func execute(cmd *exec.Cmd) (processResult, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		message := stderr.String()
		return processResult{}, fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, message[max(len(message)-2000, 0):])
	}
	wall, cpu := time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	return processResult{stdout.String(), work.Millis(cpu), work.Millis(wall)}, nil
}

// command returns a command that runs p. Its environment has none of the user's keys, proxies or tuning.
func (b *bench) command(p program, args ...string) (*exec.Cmd, error) {
	command, err := p.command()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(b.ctx, command[0], slices.Concat(command[1:], args)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.scratch, "LANGSMITH_TRACING=false", "LANGCHAIN_TRACING_V2=false", "DO_NOT_TRACK=1"}
	return cmd, nil
}

// runJob gives a runner a job, and makes sure that it did every step.
func (b *bench) runJob(runner program, job work.Job) (report work.Report, done processResult, err error) {
	arg, err := json.Marshal(job)
	if err != nil {
		return report, done, err
	}
	cmd, err := b.command(runner, string(arg))
	if err != nil {
		return report, done, err
	}
	if done, err = execute(cmd); err != nil {
		return report, done, err
	}
	if err := json.Unmarshal([]byte(done.output), &report); err != nil {
		return report, done, fmt.Errorf("the report of %s: %w", runner.name, err)
	}
	if want := job.Batches[len(job.Batches)-1].Total(); job.BaseURL == "" && report.Checked != want {
		return report, done, fmt.Errorf("%s did %d steps of %d", runner.name, report.Checked, want)
	}
	return report, done, nil
}

// A project is a folder with a paddock.yaml, and a place for data beside it.
type project struct{ dir, data string }

const rulesYAML = `
permissions:
  - {operations: [read, write], paths: ["/**/.env", "/**/*.pem", "/workspace/crypto/tls/**"], mode: deny}
  - {operations: [write], paths: ["/reports/**"], mode: interrupt}
`

// newProject creates a project whose model is at baseURL. It appends more to the configuration.
func (b *bench) newProject(baseURL, more string) (project, error) {
	root, err := os.MkdirTemp(b.scratch, "project-")
	if err != nil {
		return project{}, err
	}
	p := project{filepath.Join(root, "project"), filepath.Join(root, "data")}
	for _, dir := range []string{p.dir, p.data} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return p, err
		}
	}
	text := fmt.Sprintf("model: {name: 'openai-compatible:script', base_url: %q, context_window: 10000000}\n%s", baseURL, more)
	return p, os.WriteFile(filepath.Join(p.dir, "paddock.yaml"), []byte(text), 0o644)
}

// paddockIn returns a command that runs paddock in the project.
func (b *bench) paddockIn(p project, args ...string) (*exec.Cmd, error) {
	cmd, err := b.command(b.cli, args...)
	if err == nil {
		cmd.Dir, cmd.Env = p.dir, append(cmd.Env, "PADDOCK_DATA="+p.data)
	}
	return cmd, err
}

func (b *bench) runPaddock(p project, args ...string) (processResult, error) {
	cmd, err := b.paddockIn(p, args...)
	if err != nil {
		return processResult{}, err
	}
	return execute(cmd)
}

// storedBytes returns the total size of the files below a folder.
func storedBytes(dir string) (total float64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += float64(info.Size())
		}
		return err
	})
	return total, err
}

// interleave measures each program once in every round, so that noise on the
// machine affects them all alike. It returns each program's median.
func interleave(rounds int, programs []program, measure func(program) (float64, error)) ([]figure, error) {
	samples := make([][]float64, len(programs))
	for range rounds {
		for i, p := range programs {
			value, err := measure(p)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], value)
		}
	}
	figures := make([]figure, len(programs))
	for i, p := range programs {
		figures[i] = figure{p.name, median(samples[i])}
	}
	return figures, nil
}

// compare makes a row of figures, of which the first is Paddock's.
func compare(what, unit string, figures []figure) row {
	return row{work: what, unit: unit, ours: figures[0].value, peers: figures[1:]}
}

func megabytes(kb int) float64 { return float64(kb) * 1024 / 1e6 }

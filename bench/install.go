package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

// A bench holds the programs that are measured. Each is built or installed on first use.
type bench struct {
	ctx            context.Context
	cache, scratch string
	load           string // the machine's load average before the first measurement

	cli, paddock, history, eino, js, python program
}

// A program is something to measure, with the command that starts it.
type program struct {
	name    string
	command func() ([]string, error)
}

func newBench(ctx context.Context, cache string) (_ *bench, err error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("it runs only on Linux")
	}
	if cache == "" {
		if cache, err = os.UserCacheDir(); err != nil {
			return nil, fmt.Errorf("%w: name a folder with -cache", err)
		}
		cache = filepath.Join(cache, "paddock-bench")
	}
	b := &bench{ctx: ctx, load: firstValue("/proc/loadavg", "", " ")}
	if b.cache, err = filepath.Abs(cache); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(b.cache, 0o755); err != nil {
		return nil, err
	}
	b.cli = program{"Paddock", b.build("paddock", "..", "./cmd/paddock")}
	b.paddock = program{"Paddock", b.build("paddock-runner", ".", "./runners/paddock")}
	b.history = program{"Paddock", b.build("history-runner", ".", "./runners/history")}
	b.eino = program{"eino", b.build("eino-runner", ".", "./runners/eino")}
	b.js = program{"JS", sync.OnceValues(b.installJS)}
	b.python = program{"Python", sync.OnceValues(b.installPython)}
	// Not in the temporary folder, which is often memory, where a sync costs nothing.
	b.scratch, err = os.MkdirTemp(b.cache, "run-")
	return b, err
}

func (b *bench) build(name, module, pkg string) func() ([]string, error) {
	return sync.OnceValues(func() ([]string, error) {
		path := filepath.Join(b.cache, name)
		_, err := b.runHelper(module, "go", "build", "-o", path, pkg)
		return []string{path}, err
	})
}

func (b *bench) installJS() ([]string, error) {
	dir, err := b.install("js", []string{"package.json", "package-lock.json"}, []string{"npm", "ci", "--omit=dev"})
	if err != nil {
		return nil, err
	}
	// Node looks for packages beside the script.
	return []string{"node", filepath.Join(dir, "deep_agents.mjs")}, copyInto(dir, "runners/deep_agents.mjs")
}

func (b *bench) installPython() ([]string, error) {
	dir, err := b.install("python", []string{"requirements.txt"},
		[]string{"python3", "-m", "venv", "venv"}, []string{"venv/bin/pip", "install", "--no-deps", "-r", "requirements.txt"})
	if err != nil {
		return nil, err
	}
	return []string{filepath.Join(dir, "venv/bin/python"), filepath.Join(dir, "deep_agents.py")}, copyInto(dir, "runners/deep_agents.py")
}

// install runs commands in a cache folder, and returns that folder. The folder is
// named by a hash of the pin files, so the commands run again only when those change.
func (b *bench) install(name string, pins []string, commands ...[]string) (dir string, err error) {
	sum := sha256.New()
	for _, pin := range pins {
		data, err := os.ReadFile(pin)
		if err != nil {
			return "", fmt.Errorf("%w: start this with go run -C bench", err)
		}
		sum.Write(data)
	}
	dir = filepath.Join(b.cache, fmt.Sprintf("%s-%.6x", name, sum.Sum(nil)))
	stamp := filepath.Join(dir, "installed")
	if _, err := os.Stat(stamp); err == nil {
		return dir, nil
	}
	log.Printf("installing into %s, which takes some minutes", dir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if err := copyInto(dir, pins...); err != nil {
		return "", err
	}
	for _, command := range commands {
		if _, err := b.runHelper(dir, command...); err != nil {
			return "", err
		}
	}
	return dir, os.WriteFile(stamp, nil, 0o644)
}

func copyInto(dir string, files ...string) error {
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(file)), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// runHelper runs a command that is not measured, in the user's environment.
func (b *bench) runHelper(dir string, command ...string) (string, error) {
	cmd := exec.CommandContext(b.ctx, command[0], command[1:]...)
	cmd.Dir = dir
	done, err := execute(cmd)
	return strings.TrimSpace(done.output), err
}

// describe says where the figures were taken, and with what.
func (b *bench) describe() string {
	versions := []string{
		"Deep Agents " + firstValue("package.json", `"deepagents": "`, `"`) + " (JS)",
		"Deep Agents " + firstValue("requirements.txt", "\ndeepagents==", "\n") + " (Python)",
		"eino " + firstValue("go.mod", "cloudwego/eino v", "\n"),
		runtime.Version(),
	}
	for _, tool := range []struct{ command, label string }{{"node", "Node "}, {"python3", ""}, {"rg", ""}, {"bwrap", ""}} {
		if out, err := b.runHelper(".", tool.command, "--version"); err == nil {
			line, _, _ := strings.Cut(out, "\n")
			versions = append(versions, tool.label+line)
		}
	}
	return fmt.Sprintf("Taken on %s, on %d cores (%s), with a load of %s at the start.\n%s.", time.Now().Format(time.DateOnly),
		runtime.NumCPU(), firstValue("/proc/cpuinfo", "model name\t: ", "\n"), b.load, strings.Join(versions, ", "))
}

// firstValue returns the first text in a file between before and after, or "unknown".
func firstValue(file, before, after string) string {
	data, _ := os.ReadFile(file)
	_, rest, found := strings.Cut(string(data), before)
	if !found {
		return "unknown"
	}
	value, _, _ := strings.Cut(rest, after)
	return value
}

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/bench/internal/work"
)

// The measurements here time a whole process, with SQLite and the real adapter.

// runSteps starts a process that does some steps on a new thread. For Paddock, the
// process is the paddock command. For a peer, it is the peer's runner.
func (b *bench) runSteps(p program, in project, server *stepServer, thread, steps int) (done processResult, err error) {
	if p.name == b.cli.name {
		done, err = b.runPaddock(in, "run", work.Step{Thread: thread, End: steps}.String())
	} else {
		_, done, err = b.runJob(p, work.Job{
			Database: filepath.Join(in.data, "db"), BaseURL: server.baseURL(),
			Batches: []work.Batch{{FirstThread: thread, Threads: 1, Steps: steps}},
		})
	}
	if checked, _ := server.take(); err == nil && checked != steps {
		err = fmt.Errorf("%s did %d steps of %d", p.name, checked, steps)
	}
	return done, err
}

func throughAdapter(b *bench) ([]row, error) {
	const steps = 200
	server := serveSteps()
	defer server.Close()
	var stored []figure
	cpu, err := interleave(1, []program{b.cli, b.js, b.python}, func(p program) (float64, error) {
		in, err := b.newProject(server.baseURL(), rulesYAML)
		if err != nil {
			return 0, err
		}
		defer os.RemoveAll(in.data)
		done, err := b.runSteps(p, in, server, 0, steps)
		if err != nil {
			return 0, err
		}
		size, err := storedBytes(in.data)
		stored = append(stored, figure{p.name, size / (steps * work.FileSize)})
		if err == nil && p.name == b.cli.name {
			err = b.checkAudit(in, steps)
		}
		return done.cpuMS / 1000, err
	})
	if err != nil {
		return nil, err
	}
	return []row{
		compare("200 steps through the command and the OpenAI-compatible adapter, CPU", "s", cpu).timesLess(),
		compare("The same, bytes stored for each byte written or read", "bytes", stored),
	}, nil
}

func (b *bench) checkAudit(in project, steps int) error {
	done, err := b.runPaddock(in, "audit", "verify", "--json")
	if err != nil {
		return err
	}
	var report audit.Report
	if err := json.Unmarshal([]byte(done.output), &report); err != nil || report.Records >= steps {
		return err
	}
	return fmt.Errorf("the audit log does not account for %d steps: %s", steps, report)
}

func start(b *bench) ([]row, error) {
	server := serveSteps()
	defer server.Close()
	again := map[string][]float64{}
	first, err := interleave(5, []program{b.cli, b.js, b.python}, func(p program) (float64, error) {
		in, err := b.newProject(server.baseURL(), rulesYAML)
		if err != nil {
			return 0, err
		}
		creating, err := b.runSteps(p, in, server, 0, 1)
		if err != nil {
			return 0, err
		}
		reusing, err := b.runSteps(p, in, server, 1, 1)
		again[p.name] = append(again[p.name], reusing.wallMS)
		return creating.wallMS, err
	})
	if err != nil {
		return nil, err
	}
	var later []figure
	for _, f := range first {
		later = append(later, figure{f.who, median(again[f.who])})
	}
	return []row{
		compare("Start, one step and exit, on SQLite", "ms", later).timesLess(),
		compare("The same, creating the database", "ms", first).timesLess(),
	}, nil
}

func idleServer(b *bench) (_ []row, err error) {
	model := serveSteps()
	defer model.Close()
	in, err := b.newProject(model.baseURL(), rulesYAML)
	if err != nil {
		return nil, err
	}
	cmd, err := b.paddockIn(in, "serve", "--addr", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()) }()

	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("the server printed no address: %w", err)
	}
	_, address, _ := strings.Cut(strings.TrimSpace(line), " at ")
	res, err := http.Get(address + "/ok")
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", res.Status)
	}
	time.Sleep(3 * time.Second)
	resident, err := work.MemoryKB(cmd.Process.Pid, "VmRSS")
	own, ownErr := work.MemoryKB(cmd.Process.Pid, "RssAnon")
	return []row{
		{work: "Idle server, resident memory", unit: "MB", ours: megabytes(resident)},
		{work: "The same, without pages of the program's file", unit: "MB", ours: megabytes(own)},
	}, errors.Join(err, ownErr)
}

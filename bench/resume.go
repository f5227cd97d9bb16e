package main

import (
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/paddock/paddock/bench/internal/work"
)

// oneMoreTurn measures a whole process that adds a turn of one step to a compacted thread.
func oneMoreTurn(b *bench) ([]row, error) {
	const rounds = 41 // enough for a snapshot to be replaced
	var (
		paddock *exec.Cmd
		peakKB  int
	)
	server := new(stepServer)
	server.modelServer = serveModel(func(req request) (_ *toolCall, err error) {
		if peakKB, err = work.MemoryKB(paddock.Process.Pid, "VmHWM"); err != nil {
			return nil, err
		}
		return server.next(req)
	})
	defer server.Close()
	in, err := b.newProject(server.baseURL(), rulesYAML)
	if err != nil {
		return nil, err
	}
	const short, long, fresh = "10000", "100000", "new"
	for _, calls := range []string{short, long} {
		cmd, err := b.command(b.history, filepath.Join(in.data, "paddock.db"), calls, calls)
		if err == nil {
			_, err = execute(cmd)
		}
		if err != nil {
			return nil, err
		}
	}

	cpu, peaks := map[string]float64{}, map[string][]float64{}
	for round := range rounds {
		for _, thread := range []string{fresh, short, long} {
			id := thread
			if thread == fresh {
				id = fmt.Sprint(fresh, round)
			}
			if paddock, err = b.paddockIn(in, "run", "--thread", id, work.Step{Thread: round + 1, End: 1}.String()); err != nil {
				return nil, err
			}
			done, err := execute(paddock)
			if checked, _ := server.take(); err == nil && checked != 1 {
				err = fmt.Errorf("the turn on thread %s did %d steps", id, checked)
			}
			if err != nil {
				return nil, err
			}
			cpu[thread] += done.cpuMS / rounds
			peaks[thread] = append(peaks[thread], megabytes(peakKB))
		}
	}
	onNewThread := figure{"a new thread", cpu[fresh]}
	return []row{
		compare("One more turn from a new process, on a compacted thread of 10,000 calls, CPU", "ms", []figure{{value: cpu[short]}, onNewThread}).relativeToLowest(),
		compare("The same at 100,000 calls", "ms", []figure{{value: cpu[long]}, onNewThread}).relativeToLowest(),
		compare("The same, peak memory", "MB", []figure{{value: median(peaks[long])}, {"10,000 calls", median(peaks[short])}}).relativeToLowest(),
	}, nil
}

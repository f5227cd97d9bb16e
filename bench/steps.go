package main

import (
	"os"
	"path/filepath"

	"github.com/paddock/paddock/bench/internal/work"
)

// The measurements here use the libraries, with a model in the process.

const threadSteps = 100

// stepCPU returns the CPU time per step in 100-step threads, after one warm-up thread.
func (b *bench) stepCPU(runner program, onSQLite bool) (float64, error) {
	// Enough threads for many garbage collections, and for Node's JIT compiler to warm up.
	batch := work.Batch{FirstThread: 1, Threads: 50, Steps: threadSteps}
	if runner.name == b.js.name || runner.name == b.python.name {
		batch.Threads = 3
	}
	job := work.Job{Batches: []work.Batch{{Threads: 1, Steps: threadSteps}, batch}}
	if onSQLite {
		dir, err := os.MkdirTemp(b.scratch, "db-")
		if err != nil {
			return 0, err
		}
		defer os.RemoveAll(dir)
		job.Database = filepath.Join(dir, "db")
	}
	report, _, err := b.runJob(runner, job)
	return report.CPUMS / float64(batch.Total()), err
}

func stepInMemory(b *bench) ([]row, error) {
	measure := func(p program) (float64, error) { return b.stepCPU(p, false) }
	quick, err := interleave(7, []program{b.paddock, b.eino}, measure)
	if err != nil {
		return nil, err
	}
	slow, err := interleave(1, []program{b.js, b.python}, measure)
	if err != nil {
		return nil, err
	}
	return []row{compare("Step in memory, CPU", "ms", append(quick, slow...)).relativeToLowest()}, nil
}

func stepOnSQLite(b *bench) ([]row, error) {
	figures, err := interleave(3, []program{b.paddock, b.js, b.python}, func(p program) (float64, error) { return b.stepCPU(p, true) })
	if err != nil {
		return nil, err
	}
	return []row{compare("Step on SQLite, 100-step thread, CPU", "ms", figures).timesLess()}, nil
}

// longThread measures a new process's first step on a long thread, and the steps after it.
func longThread(b *bench) ([]row, error) {
	const history, more = 10_000, 5_000
	var short, long, resume []float64
	for range 3 {
		dir, err := os.MkdirTemp(b.scratch, "db-")
		if err != nil {
			return nil, err
		}
		var reports []work.Report
		for _, batches := range [][]work.Batch{
			{{Threads: 1, Steps: history}},
			{{Threads: 1, FirstStep: history, Steps: 1}},
			{{Threads: 1, FirstStep: history + 1, Steps: 1}, {Threads: 1, FirstStep: history + 2, Steps: more}},
		} {
			report, _, err := b.runJob(b.paddock, work.Job{Database: filepath.Join(dir, "db"), Batches: batches})
			if err != nil {
				return nil, err
			}
			reports = append(reports, report)
		}
		cpu, err := b.stepCPU(b.paddock, true)
		if err != nil {
			return nil, err
		}
		short, resume, long = append(short, cpu), append(resume, reports[1].WallMS), append(long, reports[2].CPUMS/more)
	}
	return []row{
		compare("Step on SQLite after 10,000 steps, CPU", "ms", []figure{{value: median(long)}, {"a 100-step thread", median(short)}}).relativeToLowest(),
		{work: "A new process resumes that thread, never compacted, for one step", unit: "ms", ours: median(resume)},
	}, nil
}

// manyThreads measures throughput with a model that takes 50 ms.
func manyThreads(b *bench) ([]row, error) {
	batch := work.Batch{FirstThread: 1, Threads: 1_000, Steps: 10, Together: true}
	onSQLite := program{"Paddock on SQLite", b.paddock.command}
	peaks := map[string][]float64{}
	measure := func(p program) (float64, error) {
		job := work.Job{DelayMS: 50, Batches: []work.Batch{{Threads: 1, Steps: 10}, batch}}
		if p.name == onSQLite.name {
			dir, err := os.MkdirTemp(b.scratch, "db-")
			if err != nil {
				return 0, err
			}
			job.Database = filepath.Join(dir, "db")
		}
		report, _, err := b.runJob(p, job)
		peaks[p.name] = append(peaks[p.name], megabytes(report.PeakKB))
		return float64(batch.Total()) / report.WallMS * 1000, err
	}
	quick, err := interleave(5, []program{b.paddock, b.eino, onSQLite}, measure)
	if err != nil {
		return nil, err
	}
	slow, err := interleave(1, []program{b.js}, measure)
	if err != nil {
		return nil, err
	}
	var memory []figure
	for _, p := range []program{b.paddock, onSQLite, b.eino, b.js} {
		memory = append(memory, figure{p.name, median(peaks[p.name])})
	}
	return []row{
		compare("1,000 threads of 10 steps, 50 ms model, in memory", "steps/s", quick[:2]).timesMore(),
		compare("The same with Paddock on SQLite, JS in memory", "steps/s", append(quick[2:], slow...)).timesMore(),
		compare("The same, peak memory", "MB", memory),
	}, nil
}

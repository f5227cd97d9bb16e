package work

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A Job is a runner's one argument, as JSON.
type Job struct {
	// Database is a SQLite file. Without one, threads stay in memory.
	Database string `json:"database"`
	// BaseURL is an OpenAI-compatible server. Without one, the model is in the
	// process, and takes DelayMS to answer.
	BaseURL string  `json:"base_url"`
	DelayMS int     `json:"delay_ms"`
	Batches []Batch `json:"batches"`
}

// A Batch sends one prompt to each thread in a range.
type Batch struct {
	FirstThread int  `json:"first_thread"`
	Threads     int  `json:"threads"`
	FirstStep   int  `json:"first_step"`
	Steps       int  `json:"steps"`
	Together    bool `json:"together"`
}

// Total returns the number of steps in all the batch's threads.
func (b Batch) Total() int { return b.Threads * b.Steps }

// A Report is what a runner prints. It covers the last batch; the others warm up.
type Report struct {
	// Checked counts the results that the model in the process found correct.
	Checked int     `json:"checked"`
	CPUMS   float64 `json:"cpu_ms"`
	WallMS  float64 `json:"wall_ms"`
	// PeakKB is the peak resident memory of the whole process.
	PeakKB int `json:"peak_kb"`
}

// A Model is the scripted model that each Go runner adapts to its own harness.
type Model struct {
	delay   time.Duration
	checked atomic.Int64
}

// Next returns the step that follows a message: a prompt, or the result of a call.
func (m *Model) Next(callID, text string) (Step, error) {
	time.Sleep(m.delay)
	if callID == "" {
		return ParseStep(text)
	}
	m.checked.Add(1)
	return After(callID, text)
}

// A Turn gives a prompt to a thread, and returns the answer.
type Turn func(thread, prompt string) (string, error)

// Read returns the process's job, and the model for it.
func Read() (job Job, model *Model, err error) {
	if len(os.Args) != 2 {
		return job, nil, errors.New("the one argument is a job, as JSON")
	}
	err = json.Unmarshal([]byte(os.Args[1]), &job)
	return job, &Model{delay: time.Duration(job.DelayMS) * time.Millisecond}, err
}

// Run does the job and prints its report.
func (job Job) Run(model *Model, turn Turn) (err error) {
	var report Report
	for _, batch := range job.Batches {
		model.checked.Store(0)
		cpu, began := cpuTime(), time.Now()
		if err := batch.run(turn); err != nil {
			return err
		}
		report = Report{Checked: int(model.checked.Load()), CPUMS: Millis(cpuTime() - cpu), WallMS: Millis(time.Since(began))}
	}
	if report.PeakKB, err = MemoryKB(os.Getpid(), "VmHWM"); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(report)
}

func (b Batch) run(turn Turn) error {
	errs := make([]error, b.Threads)
	var group sync.WaitGroup
	for i := range b.Threads {
		group.Go(func() {
			step := Step{Thread: b.FirstThread + i, Index: b.FirstStep, End: b.FirstStep + b.Steps}
			answer, err := turn(fmt.Sprint("thread-", step.Thread), step.String())
			if errs[i] = err; err == nil && answer != Done {
				errs[i] = fmt.Errorf("%s ended with %.200q", step, answer)
			}
		})
		if !b.Together {
			group.Wait()
		}
	}
	group.Wait()
	return errors.Join(errs...)
}

// Millis returns a duration in milliseconds.
func Millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// MemoryKB reads a field of /proc/PID/status. Getrusage also reports a peak, but
// a process inherits that value from its parent.
func MemoryKB(pid int, field string) (kb int, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(value, &kb)
	return kb, err
}

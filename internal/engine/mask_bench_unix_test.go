//go:build unix

package engine_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/thread"
)

// BenchmarkMasking reports the CPU time with 1,000 masked values as a ratio of that
// without masking: for steps, and for a run of two steps in a project of 20,000 files.
func BenchmarkMasking(b *testing.B) {
	var env strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&env, "KEY_%d=%.40s\n", i, thread.Hash(fmt.Sprint(i)))
	}
	for _, size := range []struct {
		name         string
		files, steps int
	}{{"step", 0, 100}, {"start", 20_000, 2}} {
		b.Run(size.name, func(b *testing.B) {
			dir, mounts := disk(b, map[string]string{".env": env.String(), "AGENTS.md": "Be brief."})
			for i := range size.files {
				put(b, fmt.Sprintf("%s/%d/%d/%d.go", dir, i/500, i/10, i), "")
			}
			var runs [2]func()
			for i := range runs {
				model := new(stepper)
				agent, err := paddock.New(paddock.Config{
					Model: model, Store: openSQLite(b, filepath.Join(b.TempDir(), "db")), Mounts: mounts,
					Memory: []string{"/ws/AGENTS.md"}, Permissions: envIsDenied, DisableMasking: i == 0,
				})
				check(b, err)
				runs[i] = func() {
					model.until += size.steps
					run, err := agent.Start(b.Context(), paddock.Request{Prompt: "go"})
					check(b, err)
					_, err = run.Wait()
					check(b, err)
				}
			}
			first := float64(cpuOf(b, runs[1])) / float64(cpuOf(b, runs[0]))
			var spent [2]time.Duration
			for b.Loop() {
				for i, run := range runs {
					spent[i] += cpuOf(b, run)
				}
			}
			b.ReportMetric(first, "first-ratio")
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "ratio")
			b.ReportMetric(float64(spent[0].Microseconds())/float64(b.N), "unmasked-µs/run")
		})
	}
}

func cpuOf(b *testing.B, work func()) time.Duration {
	var before, after syscall.Rusage
	runtime.GC()
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	work()
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
}

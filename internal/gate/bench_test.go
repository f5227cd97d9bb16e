//go:build unix

package gate_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

var usualRules = []policy.Rule{deny(both, "/**/.env", "/**/*.pem", "/ws/secrets/**"), ask(write, "/ws/reports/**")}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkWriteOnState(b *testing.B) {
	for _, files := range []int{10, 10_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			w, ctx := gatetest.Open(b, gate.Config{Rules: usualRules}), b.Context()
			paths, content := make([]string, files), bytes.Repeat([]byte("x"), 1024)
			step := func(i int) {
				content[0] = byte(i / files)
				v := w.View(gate.RecordInterrupts)
				err := v.Write(ctx, paths[i%files], bytes.NewReader(content))
				staged, finalizeErr := v.Finalize(ctx)
				if applyErr := w.Apply(ctx, staged.Set, false, gatetest.Journal{}); err != nil || finalizeErr != nil || applyErr != nil || staged.Set.Len() == 0 {
					b.Fatal(err, finalizeErr, applyErr, staged)
				}
			}
			for i := range paths {
				paths[i] = fmt.Sprintf("/notes/%d.md", i)
				step(i)
			}
			b.ReportAllocs()
			start := cpuTime(b)
			for i := files; b.Loop(); i++ {
				step(i)
			}
			b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N), "CPU-ns/op")
		})
	}
}

// BenchmarkSearch reads and searches all of Go's source, and has ripgrep do the same.
func BenchmarkSearch(b *testing.B) {
	rg := testenv.Program(b, "rg")
	root, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	dir, needle := strings.TrimSpace(string(root))+"/src", []byte("Quetzal_not_here")
	buffers := sync.Pool{New: func() any { return new([64 << 10]byte) }}
	search := func(e gate.Entry) error {
		if !e.Type().IsRegular() {
			return nil
		}
		file, err := e.Open()
		if err != nil {
			return err
		}
		defer file.Close()
		buffer := buffers.Get().(*[64 << 10]byte)
		defer buffers.Put(buffer)
		for n := 0; err == nil; {
			if n, err = file.Read(buffer[:]); bytes.Contains(buffer[:n], needle) {
				e.Use()
			}
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	}
	for _, name := range []string{"first call", "later call"} {
		b.Run(name, func(b *testing.B) {
			var ours, theirs, ourCPU, theirCPU time.Duration
			var w *gatetest.Workspace
			for b.Loop() {
				start, cpu := time.Now(), cpuTime(b)
				if w == nil || name == "first call" {
					w = gatetest.Open(b, gate.Config{Mounts: []backend.Mount{onDisk("/ws", dir)}, Rules: usualRules})
				}
				must(b, w.View(gate.RecordInterrupts).Walk(b.Context(), "/ws", search))
				ours, ourCPU = ours+time.Since(start), ourCPU+cpuTime(b)-cpu
				start = time.Now()
				cmd := exec.Command(rg, "-uuu", "-F", string(needle), dir)
				if err := cmd.Run(); cmd.ProcessState.ExitCode() != 1 {
					b.Fatalf("ripgrep should find nothing: %v", err)
				}
				theirs += time.Since(start)
				theirCPU += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(float64(ours)/float64(theirs), "x-ripgrep")
			b.ReportMetric(float64(ourCPU)/float64(theirCPU), "x-ripgrep-CPU")
		})
	}
}

// BenchmarkApplyLargeSet reports how far the live heap grows while 50,000 files are applied.
func BenchmarkApplyLargeSet(b *testing.B) {
	live := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	for b.Loop() {
		b.StopTimer()
		w := gatetest.Open(b, gate.Config{Mounts: []backend.Mount{onDisk("/ws", b.TempDir())}, Rules: usualRules})
		v := w.View(gate.DenyInterrupts)
		for i := range 50_000 {
			must(b, v.StageWritten(b.Context(), fmt.Sprintf("/ws/node_modules/p%d/lib/%d.js", i/25, i), gate.Written{Mode: 0o644, Content: strings.NewReader(fmt.Sprint(i))}))
		}
		staged, err := v.Finalize(b.Context())
		must(b, err)
		base := live()
		peak := base
		ctx, stop := context.WithCancel(b.Context())
		var sampler sync.WaitGroup
		sampler.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
				peak = max(peak, live())
			}
		})
		b.StartTimer()
		must(b, w.Apply(b.Context(), staged.Set, false, gatetest.Journal{}))
		stop()
		sampler.Wait()
		b.ReportMetric(float64(peak-base)/(1<<20), "MiB-live")
	}
}

package shell

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

var noEnv = rule(policy.Deny, both, "/**/.env")

// compare alternates between ours and baseline, and reports their median times and
// the ratio.
func compare(b *testing.B, ours, baseline func()) {
	var times [2][]time.Duration
	for b.Loop() {
		for i, run := range []func(){ours, baseline} {
			start := time.Now()
			run()
			times[i] = append(times[i], time.Since(start))
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(times[i])/2].Seconds() * 1000 }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), "ms")
	b.ReportMetric(median(1), "baseline-ms")
	b.ReportMetric(median(0)/median(1), "ratio")
}

// BenchmarkStart compares a whole call of `true` with bubblewrap alone.
func BenchmarkStart(b *testing.B) {
	bwrap := testenv.Program(b, "bwrap")
	for _, cfg := range []sandbox.Config{withMounts, {Launcher: sandbox.Bubblewrap}, inPlace} {
		b.Run(cfg.Launcher+cfg.Isolation, func(b *testing.B) {
			dir := tree(b, b.TempDir(), map[string]string{".env": marker, "main.go": ""})
			cfg.CacheDir = b.TempDir()
			s := open(b, project(dir, noEnv), cfg)
			compare(b, func() { s.ok("true") }, func() {
				must(b, exec.Command(bwrap, strings.Fields("--unshare-all --ro-bind / / --proc /proc --dev /dev true")...).Run())
			})
		})
	}
}

// BenchmarkGoBuild compares an edit and a warm build with the same on the host.
func BenchmarkGoBuild(b *testing.B) {
	for _, cfg := range []sandbox.Config{withMounts, inPlace} {
		b.Run(cfg.Launcher+cfg.Isolation, func(b *testing.B) { benchmarkGoBuild(b, cfg) })
	}
}

func benchmarkGoBuild(b *testing.B, cfg sandbox.Config) {
	testenv.Program(b, "go")
	files := map[string]string{
		".env": marker, "go.mod": "module m\n\ngo 1.22\n",
		"main.go": "package main\n\nimport \"net/http\"\n\nfunc main() { http.NotFound(nil, nil); println(edit) }\n",
	}
	const line = `echo "package main; const edit = $(date +%s%N)" > edit.go && CGO_ENABLED=0 go build -o app .`
	cfg.CacheDir, cfg.Timeout = b.TempDir(), time.Hour
	s := open(b, project(tree(b, b.TempDir(), files), noEnv), cfg)
	dir := tree(b, b.TempDir(), files)
	ours, host := func() { s.ok(line) }, func() {
		cmd := exec.Command("bash", "-c", line)
		cmd.Dir = dir
		must(b, cmd.Run())
	}
	ours()
	host()
	compare(b, ours, host)
}

// BenchmarkLargeTree compares a later command among 100,000 files with one in an empty project.
func BenchmarkLargeTree(b *testing.B) {
	large, empty := open(b, project(largeTree(b), noEnv), sandbox.Config{}), open(b, project(b.TempDir(), noEnv), sandbox.Config{})
	large.ok("true")
	empty.ok("true")
	for name, line := range map[string]string{"unchanged": "true", "after a write": "echo > new$RANDOM"} {
		b.Run(name, func(b *testing.B) { compare(b, func() { large.ok(line) }, func() { empty.ok(line) }) })
	}
}

// folderBlobs keeps contents out of memory, as a database does.
type folderBlobs string

func (dir folderBlobs) Put(_ context.Context, content io.Reader) (string, int64, error) {
	data, err := io.ReadAll(content)
	if err != nil {
		return "", 0, err
	}
	hash := storage.Hash(data)
	return hash, int64(len(data)), os.WriteFile(string(dir)+"/"+hash, data, 0o600)
}

func (dir folderBlobs) Open(_ context.Context, hash string) (io.ReadCloser, error) {
	return os.Open(string(dir) + "/" + hash)
}

// BenchmarkLargeChangeSet reports the most live heap while 50,000 files of 8 KiB
// are staged and applied, and its ratio to their size.
func BenchmarkLargeChangeSet(b *testing.B) {
	const files, size = 50_000, 8 << 10
	line := "for d in $(seq 100); do mkdir $d; for f in $(seq " + strconv.Itoa(files/100) + "); do printf %" + strconv.Itoa(size) + "s $d/$f > $d/$f; done; done"
	var peak uint64
	for b.Loop() {
		dir := b.TempDir()
		s := open(b, project(dir, noEnv), sandbox.Config{Timeout: time.Hour})
		w, err := s.Gate.Open(b.Context(), gate.Session{Blobs: folderBlobs(b.TempDir())})
		must(b, err)
		s.Workspace = &gatetest.Workspace{Workspace: w}
		done := make(chan struct{})
		go func() {
			defer close(done)
			s.ok(line)
		}()
		for running := true; running; {
			select {
			case <-done:
				running = false
			case <-time.After(500 * time.Millisecond):
			}
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			peak = max(peak, stats.HeapAlloc)
		}
		if list, _ := os.ReadDir(dir + "/100"); len(list) != files/100 {
			b.Fatalf("the last folder has %d files", len(list))
		}
		must(b, w.Close())
	}
	b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
	b.ReportMetric(float64(peak)/(files*size), "ratio")
}

// BenchmarkFirstCommand compares the first command among 100,000 files with `cp -a`.
// The reopened case is the first command of a later process, which finds the mirror.
func BenchmarkFirstCommand(b *testing.B) {
	dir := largeTree(b)
	first := func(cache string) {
		s := open(b, project(dir, noEnv), sandbox.Config{CacheDir: cache})
		s.ok("true")
		must(b, s.tool.Close())
	}
	copyAll := func() { must(b, exec.Command("cp", "-a", dir, b.TempDir()).Run()) }
	b.Run("new", func(b *testing.B) { compare(b, func() { first(b.TempDir()) }, copyAll) })
	b.Run("reopened", func(b *testing.B) {
		cache := b.TempDir()
		first(cache)
		compare(b, func() { first(cache) }, copyAll)
	})
}

func largeTree(b *testing.B) string {
	dir := b.TempDir()
	for i := range 5000 {
		files := map[string]string{}
		for j := range 20 {
			files[fmt.Sprintf("%d/%d/%d.js", i/50, i, j)] = strings.Repeat("x", 1000)
		}
		tree(b, dir, files)
	}
	return tree(b, dir, map[string]string{".env": marker, "7/350/.env": marker})
}

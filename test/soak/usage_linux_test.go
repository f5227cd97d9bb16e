package soak

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

// A quantity is something that the server holds, and that must level off.
type quantity struct {
	name string
	read func(*soak) float64
}

var quantities = []quantity{
	{"memory MB", func(s *soak) float64 {
		status, err := s.proc.NewStatus()
		check(s, err)
		return float64(status.RssAnon) / 1e6
	}},
	// The collector's target follows the live heap, without the garbage.
	{"GC goal MB", func(s *soak) float64 { return s.metric("go_memstats_next_gc_bytes") / 1e6 }},
	{"goroutines", func(s *soak) float64 { return s.metric("go_goroutines") }},
	{"descriptors", func(s *soak) float64 { return s.metric("process_open_fds") }},
	{"processes", func(s *soak) float64 { return float64(len(s.descendants())) }},
	{"mirrors", func(s *soak) float64 { return float64(len(s.glob(mirrors))) }},
	{"cache files", func(s *soak) (count float64) {
		// Whatever vanishes during the walk is not counted.
		_ = filepath.WalkDir(s.path("data/cache"), func(string, fs.DirEntry, error) error { count++; return nil })
		return count
	}},
}

const mirrors = "data/cache/*/mirror-*"

func (s *soak) metric(series string) float64 {
	value := s.server.Metric(s.Context(), series)
	if value < 0 {
		s.Fatalf("the server has no metric %s", series)
	}
	return value
}

// descendants returns the processes below the server, and adds them to s.seen.
func (s *soak) descendants() []procfs.ProcStat {
	procs, err := procfs.AllProcs()
	check(s, err)
	children := map[int][]procfs.ProcStat{}
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil { // otherwise it has ended
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	found := children[s.proc.PID]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
		s.seen[found[i].PID] = found[i].Starttime
	}
	return found
}

// survivors returns the names of the server's descendants that are still alive, wherever they are now.
func (s *soak) survivors() (names []string) {
	for pid, started := range s.seen {
		if proc, err := procfs.NewProc(pid); err == nil {
			if stat, err := proc.Stat(); err == nil && stat.Starttime == started && stat.State != "Z" {
				names = append(names, stat.Comm)
			}
		}
	}
	return names
}

// A history holds each quantity's samples, by name.
type history map[string][]float64

func (h history) sample(s *soak) {
	for _, q := range quantities {
		h[q.name] = append(h[q.name], q.read(s))
	}
}

// since describes the medians of the samples from an index on.
func (h history) since(first int) string {
	var columns []string
	for _, q := range quantities {
		columns = append(columns, fmt.Sprintf("%s %.5g", q.name, median(h[q.name][first:])))
	}
	return strings.Join(columns, ", ")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// grows reports whether the last third of the samples is over a tenth above the middle
// third. The first third is left for caches and pools to fill.
func grows(samples []float64) (middle, last float64, _ bool) {
	third := len(samples) / 3
	middle, last = median(samples[third:2*third]), median(samples[2*third:])
	return middle, last, last > 1.1*middle
}

func TestGrowthIsToldFromWarmingUpAndNoise(t *testing.T) {
	for name, c := range map[string]struct {
		at   func(i int) int
		want bool
	}{
		"a slow leak":        {func(i int) int { return 100 + i/5 }, true},
		"a leak under noise": {func(i int) int { return 100 + i/3 + i%7*20 }, true},
		"a cache that fills": {func(i int) int { return min(i, 90) }, false},
		"noise":              {func(i int) int { return 100 + i%7*20 }, false},
	} {
		var samples []float64
		for i := range 300 {
			samples = append(samples, float64(c.at(i)))
		}
		if middle, last, got := grows(samples); got != c.want {
			t.Errorf("%s, from %v to %v: grows is %v", name, middle, last, got)
		}
	}
}
